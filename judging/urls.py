from judging.alignment import urls as alignment
from judging.workbench import urls as workbench

urlpatterns = [*alignment.urlpatterns, *workbench.urlpatterns]

pages = [*alignment.pages, *workbench.pages]

api = [*alignment.api, *workbench.api]
