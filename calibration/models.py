from calibration.studies.models import SampledItem, Study, StudyAnswer  # noqa: F401
