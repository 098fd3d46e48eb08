"""The alignment report, the workbench, a comparison, and labelling with inline verdicts."""

import argparse
from functools import partial

from benchmarks.harness import fill, measure, report, running
from judging.imports import imported_version
from judging.models import PromptVersion
from judging.versions import make_current
from tenancy.sql import fetch

TARGET_MS = 300

# Written directly, since only reading them is measured. A version is wrong on about a fifth.
_JUDGE_ALL = """
    INSERT INTO judging_prediction (
        project_id, version_id, item_id, content_id, value, confidence, samples, k, reasoning, length,
        omitted, created_at
    )
    SELECT i.project_id, %(version)s, i.id, i.content_id,
        CASE WHEN random() < 0.6 AND g.value IS NOT NULL THEN g.value
             WHEN random() < 0.5 THEN '"success"'::jsonb ELSE '"failure"'::jsonb END,
        0.5 + random() / 2, '[]', 1, repeat('The final answer does not follow from the tool output. ', 4),
        1000 + random() * 2000, 0, now()
    FROM annotation_item i LEFT JOIN annotation_gold g ON g.item_id = i.id
    WHERE i.project_id = %(project)s AND (g.id IS NOT NULL OR %(backlog)s)
"""


def judge_all(version: PromptVersion, *, backlog: bool) -> None:
    fetch(_JUDGE_ALL, {"project": version.project_id, "version": version.pk, "backlog": backlog})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20_000)
    parser.add_argument("--unlabelled", type=int, default=5_000)
    parser.add_argument("--versions", type=int, default=5)
    sizes = parser.parse_args()
    with running() as assay, assay.project({"judge_alignment": {"inline": {"enabled": True}}}) as project:
        versions = [imported_version(project, "outcome", f"judge-{n}") for n in range(sizes.versions)]
        make_current(versions[-1], None)
        fill(project, sizes.pairs + sizes.unlabelled, labelled=sizes.pairs)
        for version in versions:
            judge_all(version, backlog=version is versions[-1])
        fetch("VACUUM ANALYZE")

        page, api, reviewer = assay.browser(project), assay.api(project), assay.api(project, "annotator")
        print(f"{sizes.pairs:,} pairs under each of {sizes.versions} versions")
        for name, request in {
            "Report, page": partial(page.get, "/admin/judge-alignment"),
            "Report, JSON": partial(api.get, "/admin/judge-alignment"),
            "A confusion cell": partial(
                page.get, f"alignment/{versions[-1]}/items/?gold=failure&judged=success"
            ),
            "Workbench": partial(page.get, "workbench/"),
            "Comparison": partial(page.get, "workbench/compare/"),
        }.items():
            timings = measure(request, times=20)
            report(name, timings, target=f"p95 < {TARGET_MS} ms", met=timings.p95 < TARGET_MS)

        served = reviewer.post("queue/next/").json()

        def label() -> None:
            nonlocal served
            path = f"assignments/{served['assignment']}/submit/"
            served = reviewer.post(path, {"answers": {"outcome": "success"}}).json()["next"]

        report(
            "Save, and get the next item with its verdict and the running kappa", measure(label, times=100)
        )


if __name__ == "__main__":
    main()
