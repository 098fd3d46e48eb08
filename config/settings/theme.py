"""The look of the managers' site."""

UNFOLD = {"SITE_TITLE": "Assay", "SITE_HEADER": "Assay"}
