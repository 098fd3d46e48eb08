from calibration.estimates.models import EstimateSnapshot  # noqa: F401
from calibration.handoff.models import Certificate, Handoff, MachineLabel  # noqa: F401
from calibration.studies.models import SampledItem, Study, StudyAnswer  # noqa: F401
