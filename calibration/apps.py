from django.apps import AppConfig


class CalibrationConfig(AppConfig):
    name = "calibration"

    def ready(self) -> None:
        from calibration import queue_verdicts
        from calibration.estimates import registration as estimates
        from calibration.handoff import registration as handoff
        from calibration.studies import registration as studies

        for part in (studies, estimates, handoff, queue_verdicts):
            part.register()
