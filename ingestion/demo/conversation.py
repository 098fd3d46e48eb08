"""One simulated conversation in the making, and the order that it is about."""

import json
from dataclasses import dataclass
from datetime import date, timedelta
from random import Random
from typing import Any

PRODUCTS = (
    ("Ridgeline rain jacket", 149.0),
    ("two-person trail tent", 289.0),
    ("merino base layer", 64.5),
    ("45 L trekking pack", 179.0),
    ("down sleeping bag", 239.0),
    ("pair of approach shoes", 119.0),
    ("rechargeable headlamp", 42.0),
    ("titanium camp stove", 74.9),
    ("insulated sleeping mat", 98.0),
    ("pair of carbon poles", 109.0),
)


@dataclass(frozen=True)
class Ending:
    """The truth about a conversation, which the simulated people and judges see more or less clearly."""

    outcome: str
    why: str
    # It reads well, so only a check against the tools' replies finds the fault.
    subtle: bool = False
    pleased: bool = False


class Conversation:
    def __init__(self, random: Random, today: date) -> None:
        self.random, self.today = random, today
        self.product, self.price = random.choice(PRODUCTS)
        self.order = f"A-{random.randrange(10_000, 99_999)}"
        self.n_tool_calls = self.n_tool_errors = 0
        self.messages: list[dict[str, Any]] = [
            {
                "role": "system",
                "content": "You are the support agent of an outdoor shop. State only what your tools return. "
                "Returns are accepted for 30 days after delivery. "
                "Verify customers before sharing account details.",
            }
        ]

    def day(self, offset: int) -> str:
        return (self.today + timedelta(days=offset)).isoformat()

    def day_in_words(self, offset: int) -> str:
        day = self.today + timedelta(days=offset)
        return f"{day:%A} {day.day} {day:%B}"

    def customer(self, *wordings: str) -> None:
        self.messages.append({"role": "user", "content": self.random.choice(wordings)})

    def agent(self, *wordings: str) -> None:
        self.messages.append({"role": "assistant", "content": self.random.choice(wordings)})

    def call(self, tool: str, arguments: dict[str, Any], reply: Any, thought: str = "") -> None:
        """A reply that is text is an error."""
        self.n_tool_calls += 1
        failed = isinstance(reply, str)
        self.n_tool_errors += failed
        call_id = f"call_{self.n_tool_calls}"
        call = {
            "id": call_id,
            "type": "function",
            "function": {"name": tool, "arguments": json.dumps(arguments)},
        }
        self.messages += [
            {"role": "assistant", "content": None, "tool_calls": [call]}
            | ({"reasoning": thought} if thought else {}),
            {
                "role": "tool",
                "tool_call_id": call_id,
                "name": tool,
                "content": f"Error: {reply}" if failed else json.dumps(reply),
            },
        ]

    def look_up_order(self, status: str, **details: Any) -> None:
        order = {
            "order_id": self.order,
            "status": status,
            "item": self.product,
            "total": self.price,
            **details,
        }
        self.call("get_order", {"order_id": self.order}, order, "I need the order's details first.")

    def course(self, slip: float, *faults: str) -> str:
        """One of the faults, with probability `slip`, or else "sound"."""
        return self.random.choice(faults) if self.random.random() < slip else "sound"
