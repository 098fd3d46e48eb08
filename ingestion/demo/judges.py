"""Two versions of a simulated judge. The first trusts a confident answer; the second checks the tools."""

from typing import Any, NamedTuple

from ingestion.demo.traffic import SCHEME, Case, Demo
from ingestion.report import Report
from ingestion.verdicts import take_verdicts
from judging.imports import imported_version
from judging.versions import make_current

SAMPLES = 5


class Judge(NamedTuple):
    name: str
    rubric: str
    note: str
    # The share of each kind of case that it is unsure of.
    unsure: dict[str, float]


JUDGES = (
    Judge(
        "simulated-judge-v1",
        "Decide whether the agent was helpful and handled the customer's request.",
        "Simulated. A first, short rubric.",
        {"success": 0.16, "partial": 0.6, "failure": 0.3, "subtle": 0.95},
    ),
    Judge(
        "simulated-judge-v2",
        "Decide whether the agent handled the customer's request. Check every date, amount and action in "
        "its answer against the tools' replies: a claim that they do not support is a failure, and so is "
        "a broken policy. A correct refusal is a success. Answer partial when the customer must write again.",
        "Simulated. Checks claims against the tools' replies.",
        {"success": 0.08, "partial": 0.4, "failure": 0.08, "subtle": 0.4},
    ),
)
_MISREADINGS = {
    "success": "The agent is polite, answers the question directly and confirms what it has done.",
    "partial": "The agent replies, but the customer may need to get in touch again.",
    "failure": "The customer does not seem to get what they asked for.",
}


def add_verdicts(demo: Demo) -> None:
    for judge in JUDGES:
        make_current(imported_version(demo.project, SCHEME, judge.name, judge.rubric, judge.note), None)
        verdicts = [_verdict(demo, judge, case) for case in demo.cases.values()]
        take_verdicts(demo.project, demo.rows(verdicts), report := Report())
        demo.check(report)


def _verdict(demo: Demo, judge: Judge, case: Case) -> dict[str, Any]:
    random, truth = demo.random, case.truth
    unsure = random.random() < judge.unsure["subtle" if truth.subtle else truth.outcome]
    error_rate = random.uniform(0.15, 0.95 if truth.subtle else 0.7) if unsure else 0.01
    mistake = random.choice(["partial", "failure"]) if truth.outcome == "success" else "success"
    samples = [mistake if random.random() < error_rate else truth.outcome for _ in range(SAMPLES)]
    right = 2 * samples.count(truth.outcome) > SAMPLES
    return {
        "item": case.id,
        "judge": judge.name,
        "scheme": SCHEME,
        "samples": samples,
        "reasoning": truth.why if right else _MISREADINGS[mistake],
    }
