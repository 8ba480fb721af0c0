"""The demo's shop, driven by the demo's own scripted model."""

import pytest

from chatkit_django.testing import ScriptedModel
from project.agents import ORDERS
from project.model import respond


@pytest.fixture(autouse=True)
def demo_model(chatkit, monkeypatch):
    model = ScriptedModel(lambda messages: {**respond(messages), "pause": 0})
    monkeypatch.setattr("chatkit_django.runner.transport.post", model.post)


def test_an_order_is_looked_up_and_shown_as_a_card(chatkit):
    turn = chatkit.send("Where is order 1043?", agent="shop")

    assert [part.data for part in turn.parts if part.kind == "shop.order"] == [ORDERS[1043]]
    assert turn.text.startswith("Order 1043 is **processing**, and came to $24.50.")
    assert "There is no order 9999." in chatkit.send("And order 9999?").text


def test_a_refund_waits_for_its_answer(chatkit):
    approved = chatkit.send("Refund 12.50 on order 1042", agent="shop").approve()
    denied = chatkit.send("Refund 20 on order 1042").deny()

    assert approved.text.startswith("A refund of $12.50 on order 1042 is approved.")
    assert denied.text.startswith("Understood. Nothing was refunded.")
