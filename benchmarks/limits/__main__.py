import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from django.conf import settings

from annotation.models import Item
from benchmarks import limits
from benchmarks.harness import OUTCOME, fill, report, running
from benchmarks.limits.acceptances import acceptances
from benchmarks.limits.files import file_trials
from benchmarks.limits.refusals import refusals
from benchmarks.limits.trial import Trial, cap_memory, run

PARTS = ("past", "under", "files")
SCHEMES = [
    OUTCOME,
    {"annotation_type": "text", "name": "why"},
    {"annotation_type": "span", "name": "marks", "labels": ["wrong"]},
]


def web_processes() -> list[psutil.Process]:
    return psutil.Process(int((settings.ASSAY_HOME / "web.pid").read_text())).children()


def main() -> None:
    parser = argparse.ArgumentParser(description=limits.__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="All three unless given.")
    parser.add_argument("--only", default="", help="Run the trials whose names hold this.")
    options = parser.parse_args()
    parts, results = options.part or PARTS, []
    commands: list[psutil.Process] = []

    def try_all(trials: Iterable[Trial], servers: list[psutil.Process]) -> None:
        results.extend(run(trial, servers, commands) for trial in trials if options.only in trial.name)

    with running(up=set(parts) != {"files"}) as assay:
        web = web_processes() if assay.process else []
        for process in web:
            cap_memory(process)
        if "past" in parts:
            with assay.project({"annotation_schemes": SCHEMES}, org="past") as project:
                fill(project, 10)
                try_all(refusals(assay, project), web)
                results.append(not (stored := Item.objects.count() - 10))
                report("Items stored by refused requests", stored, target="0", met=not stored)
        if "under" in parts:
            with assay.project({"annotation_schemes": SCHEMES}, org="under") as project:
                try_all(acceptances(assay, project), web)
        if "files" in parts:
            with assay.project(org="files") as project, TemporaryDirectory() as folder:
                try_all(file_trials(project, Path(folder), commands, options.only), [])
    report("Trials", f"{sum(results)} of {len(results)} met")
    sys.exit(not all(results))


main()
