from calibration.studies import urls as studies

urlpatterns = [*studies.urlpatterns]
pages = [*studies.pages]
api = [*studies.api]
