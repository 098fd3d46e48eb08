from ingestion.imports.models import Upload, UploadBlock  # noqa: F401
from ingestion.langfuse.models import LangfuseSource  # noqa: F401
from ingestion.push.models import WaitingSpans  # noqa: F401
