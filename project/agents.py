"""A small shop's assistant: a lookup, an order card, and a refund that needs approval."""

from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field

from chatkit_django import Agent, ToolContext, ToolError

ORDERS: dict[int, dict[str, Any]] = {
    1042: {
        "id": 1042,
        "status": "shipped",
        "total": "148.00",
        "items": [{"name": "Pour-over kettle", "quantity": 1}, {"name": "Paper filters", "quantity": 2}],
    },
    1043: {"id": 1043, "status": "processing", "total": "24.50", "items": [{"name": "Espresso beans", "quantity": 1}]},
}

shop = Agent(
    "shop",
    instructions="You help the customers of a small coffee shop. Their orders are 1042 and 1043. Be brief.",
)


def get_order(order_id: int) -> dict[str, Any]:
    if order_id not in ORDERS:
        raise ToolError(f"There is no order {order_id}.")
    return ORDERS[order_id]


@shop.tool(show="all")
def order_status(ctx: ToolContext, order_id: int) -> dict[str, Any]:
    """Look up one of the customer's orders, and show it to them."""
    order = get_order(order_id)
    ctx.emit("shop.order", order, id=f"order-{order_id}")
    return order


@shop.tool(show="all", requires_approval=True)
def refund(order_id: int, amount: Annotated[Decimal, Field(gt=0)]) -> str:
    """Refund all or part of an order."""
    if amount > Decimal(get_order(order_id)["total"]):
        raise ToolError("That is more than the order's total.")
    return f"A refund of ${amount:.2f} on order {order_id} is approved. This is a demo, so no money moves."
