// Draws the `shop.order` parts that the order_status tool emits.
{
  const element = (tag, className, ...children) => {
    const node = Object.assign(document.createElement(tag), { className });
    node.append(...children);
    return node;
  };
  const line = (className, left, right) => element("div", className, element("span", "", left), right);

  document.querySelector("chatkit-chat").renderers = {
    "shop.order": (order) =>
      element(
        "div",
        "order",
        line("order-head", `Order ${order.id}`, element("span", `order-status ${order.status}`, order.status)),
        ...order.items.map((item) => line("order-item", item.name, `× ${item.quantity}`)),
        line("order-total", "Total", `$${order.total}`),
      ),
  };
}
