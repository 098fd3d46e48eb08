"""A hand-off that waits for the manager's word, and the learned queue. The worker does the fitting."""

from ingestion.demo.judges import JUDGES
from ingestion.demo.traffic import Demo
from tenancy.sections import update_config


def add_closed_loop(demo: Demo) -> None:
    handoff = {"judges": [judge.name for judge in JUDGES], "max_error": 0.2, "checkpoints": [50]}
    update_config(demo.project, {"handoff": handoff, "learned_queue": {"target": "failures"}}, actor=None)
