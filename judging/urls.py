from judging.alignment import urls as alignment
from judging.runs import urls as runs
from judging.workbench import urls as workbench

urlpatterns = [*alignment.urlpatterns, *workbench.urlpatterns, *runs.urlpatterns]

pages = [*alignment.pages, *workbench.pages, *runs.pages]

api = [*alignment.api, *workbench.api, *runs.api]
