from ingestion.imports.models import Upload, UploadBlock  # noqa: F401
