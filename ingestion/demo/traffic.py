"""Weeks of a simulated support agent's traffic. The same seed gives the same conversations."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random
from typing import Any

from ingestion.demo.conversation import Conversation, Ending
from ingestion.demo.scenarios import TOPICS
from ingestion.report import Report
from ingestion.rows import Row
from tenancy.errors import Refused
from tenancy.models import Project

N_TRACES = 600
DAYS = 42
SCHEME = "outcome"
OUTCOMES = ("success", "partial", "failure")


@dataclass(frozen=True)
class Case:
    id: str
    arrived_at: datetime
    data: dict[str, Any]
    # Never stored.
    truth: Ending


@dataclass(frozen=True)
class Demo:
    """What each step of loading the demo is given."""

    project: Project
    # By id, oldest first.
    cases: dict[str, Case]
    now: datetime
    random: Random

    @staticmethod
    def rows(objects: Iterable[dict[str, Any]]) -> list[Row]:
        return [Row(number, data) for number, data in enumerate(objects, 1)]

    @staticmethod
    def check(report: Report) -> None:
        if report.rejected:
            raise Refused(f"The demo cannot be loaded. {report.rejected[0].reason}")


def simulate_traffic(random: Random, now: datetime) -> list[Case]:
    """Oldest first. A better agent is released half way through."""
    ages = sorted((random.uniform(0.01, DAYS) for _ in range(N_TRACES)), reverse=True)
    return [
        _case(random, number, now - timedelta(days=age), age < DAYS / 2) for number, age in enumerate(ages, 1)
    ]


def _case(random: Random, number: int, moment: datetime, improved: bool) -> Case:
    [topic] = random.choices(list(TOPICS), [share for _, share in TOPICS.values()])
    talk = Conversation(random, moment.date())
    truth = TOPICS[topic][0](talk, 0.26 if improved else 0.38)
    looks_fine = truth.outcome == "success" or truth.subtle
    feedback = None
    if random.random() < (0.25 if truth.pleased else 0.45):
        feedback = "thumbs_up" if random.random() < (0.93 if truth.pleased else 0.1) else "thumbs_down"
    data: dict[str, Any] = {
        "id": f"sim-{number:04}",
        "messages": talk.messages,
        "status": "error" if talk.n_tool_errors else "ok",
        "feedback": feedback,
        "score": round(random.betavariate(*((8, 2.2) if looks_fine else (3, 4.5))), 2),
        "topic": topic,
        "channel": random.choice(["chat", "chat", "email"]),
        "release": "2.0" if improved else "1.4",
        "n_tool_calls": talk.n_tool_calls,
        "latency_s": round(0.8 + talk.n_tool_calls * random.uniform(0.5, 1.4) + 10 * talk.n_tool_errors, 1),
        "simulated": True,
    }
    return Case(data["id"], moment, data, truth)
