from django.urls import path

from annotation.manage import adjudication, browser, overview, people, project_settings, scheme_editor
from annotation.manage import api as calls

pages = [
    path("", overview.overview, name="overview"),
    path("items/", browser.items, name="items"),
    path("items/<int:item>/", browser.item, name="item"),
    path("adjudication/", adjudication.waiting, name="adjudication"),
    path("adjudication/<int:item>/", adjudication.decision, name="decide"),
    path("annotators/", people.annotators, name="annotators"),
    path("settings/", project_settings.edit_settings, name="project-settings"),
    path("schemes/", scheme_editor.edit_schemes, name="project-schemes"),
]

api = [
    path("lifecycle/", project_settings.Lifecycle.as_view(), name="api-lifecycle"),
    path("summary/", calls.ProjectDetail.as_view(), name="api-summary"),
    path("items/<path:item>/", calls.ItemDetail.as_view(), name="api-item"),
    path("review-next/", calls.ReviewNext.as_view(), name="api-review-next"),
    path("kept-labels/", calls.KeptLabels.as_view(), name="api-kept-labels"),
    path("deletions/", calls.Deletions.as_view(), name="api-deletions"),
    path("adjudications/", calls.Adjudications.as_view(), name="api-adjudications"),
    path("annotators/", calls.Annotators.as_view(), name="api-annotators"),
]
