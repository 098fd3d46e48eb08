from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from calibration.studies import files
from calibration.studies.models import Phase, Study
from calibration.studies.phases import study_numbered
from calibration.studies.settings import CalibrationSettings
from tenancy.commands import ProjectCommand
from tenancy.errors import Refused


class Command(ProjectCommand):
    help = "Write a completed study's labels and reports to judge_calibration.output.dir."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--study", type=int, help="The study's id. The newest completed one unless given."
        )
        parser.add_argument("--dir", type=Path, help="Write here instead.")

    def handle(self, *args: Any, **options: Any) -> None:
        with self.open_project(options) as project:
            completed = (
                Study.objects.filter(phase=Phase.COMPLETED).order_by("pk").values_list("pk", flat=True)
            )
            if (pk := options["study"] or completed.last()) is None:
                raise Refused("The project has no completed study yet.")
            study = study_numbered(project, pk)
            # No tenant can set this: see CalibrationSettings.to_store.
            output = CalibrationSettings.of(project).judge_calibration.output
            folder = options["dir"] or Path(output.dir)
            for name, kind in (
                (output.files.report_json, files.REPORT_JSON),
                (output.files.report_html, files.REPORT_HTML),
                (output.files.labels, files.LABELS),
            ):
                chunks = files.contents(None, study, kind)
                try:
                    folder.mkdir(parents=True, exist_ok=True)
                    with (folder / name).open("wb") as file:
                        file.writelines(chunks)
                except OSError as error:
                    raise Refused(f"Cannot write {folder / name}: {error.strerror}.") from None
                self.stdout.write(str(folder / name))
