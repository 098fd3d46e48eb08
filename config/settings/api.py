"""The REST API and its OpenAPI description."""

REST_FRAMEWORK = {
    "DEFAULT_SCHEMA_CLASS": "config.api.schema.ProjectSchema",
    # Views read `?format=` themselves.
    "URL_FORMAT_OVERRIDE": None,
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Assay API",
    "DESCRIPTION": (
        "Send traces, label them, run judges and read reports. Make a key under **API keys** in a project, "
        "and send it in `X-API-Key` or as a Bearer token. Lists are paged: follow `next` until it is null. "
        "Every error is `{error, code, details}`."
    ),
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "PREPROCESSING_HOOKS": ["config.api.schema.only_project_calls"],
    "POSTPROCESSING_HOOKS": ["config.api.models.describe_models"],
    "APPEND_COMPONENTS": {
        "securitySchemes": {
            "key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
            "bearer": {"type": "http", "scheme": "bearer"},
        }
    },
}
