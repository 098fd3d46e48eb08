from django.urls import path

from ingestion import api as batches
from ingestion.exports import potato
from ingestion.exports import views as exports
from ingestion.imports import api as uploads
from ingestion.imports import views as imports
from ingestion.langfuse import urls as langfuse
from ingestion.projects import views as projects
from ingestion.projects.new import new_project
from ingestion.push import urls as push

urlpatterns = [
    *push.urlpatterns,
    *langfuse.urlpatterns,
    path("admin/new-project/", new_project, name="new-project"),
    path("admin/api/export", potato.PotatoExport.as_view()),
    path("admin/api/export/formats", potato.PotatoFormats.as_view()),
]

pages = [
    *push.pages,
    *langfuse.pages,
    path("import/", imports.import_list, name="imports"),
    path("import/<int:upload>/", imports.import_detail, name="import"),
    path("export/", exports.export_page, name="export"),
    path("project-file/", projects.project_file, name="project-file"),
]

api = [
    *push.api,
    *langfuse.api,
    path("items/", batches.Items.as_view(), name="api-items"),
    path("labels/", batches.Labels.as_view(), name="api-labels"),
    path("verdicts/", batches.Verdicts.as_view(), name="api-verdicts"),
    path("imports/", uploads.ImportList.as_view(), name="api-imports"),
    path("imports/<int:upload>/", uploads.ImportDetail.as_view(), name="api-import"),
    path("imports/<int:upload>/preview/", uploads.ImportPreview.as_view(), name="api-import-preview"),
    path("imports/<int:upload>/start/", uploads.ImportStart.as_view(), name="api-import-start"),
    path("export/", exports.ExportCall.as_view(), name="api-export"),
    path("project-file/", projects.ProjectFileCall.as_view(), name="api-project-file"),
]
