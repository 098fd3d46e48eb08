from django.urls import path

from judging.workbench import api as rest
from judging.workbench import potato, views

urlpatterns = [
    path("admin/api/judge-alignment/autocalibrate", potato.Autocalibrate.as_view()),
    path("admin/api/judge-position-bias", potato.PositionBias.as_view()),
]

pages = [
    path("workbench/", views.workbench, name="workbench"),
    path("workbench/price/", views.price, name="workbench-price"),
    path("workbench/act/", views.act, name="workbench-act"),
    path("workbench/proposals/<int:proposal>/", views.decide, name="workbench-decide"),
    path("workbench/compare/", views.comparison_page, name="workbench-compare"),
]

api = [
    path("versions/", rest.Versions.as_view(), name="api-versions"),
    path("versions/<slug:version>/make-current/", rest.MakeCurrent.as_view(), name="api-make-current"),
    path("comparison/", rest.Compare.as_view(), name="api-comparison"),
    path("comparison/items/", rest.ComparedItems.as_view(), name="api-comparison-items"),
    path("rubrics/estimate/", rest.RubricPrice.as_view(), name="api-rubric-estimate"),
    path("rubrics/run/", rest.RubricRun.as_view(), name="api-rubric-run"),
    path("trials/", rest.Trials.as_view(), name="api-trials"),
    path("trials/<int:trial>/", rest.TrialDetail.as_view(), name="api-trial"),
    path("proposals/", rest.Proposals.as_view(), name="api-proposals"),
    path("proposals/<int:proposal>/", rest.ProposalDetail.as_view(), name="api-proposal"),
    path("proposals/<int:proposal>/accept/", rest.AcceptProposal.as_view(), name="api-proposal-accept"),
    path("proposals/<int:proposal>/dismiss/", rest.DismissProposal.as_view(), name="api-proposal-dismiss"),
    path("alignment/autocalibrate/", potato.Autocalibrate.as_view(), name="api-autocalibrate"),
    path("alignment/position-bias/", potato.PositionBias.as_view(), name="api-position-bias"),
]
