from calibration.estimates import urls as estimates
from calibration.handoff import urls as handoff
from calibration.studies import urls as studies

urlpatterns = [*studies.urlpatterns]
pages = [*studies.pages, *estimates.pages, *handoff.pages]
api = [*studies.api, *estimates.api, *handoff.api]
