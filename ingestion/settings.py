"""The `trace_ingestion` block of the project file."""

from typing import Self

from pydantic import Field

from ingestion.langfuse.settings import LangfuseSettings, WritebackSettings
from tenancy.blocks import Block
from tenancy.sections import ConfigChange, Section


class TraceIngestion(Block):
    harmless_keys = frozenset({"notify_annotators"})

    enabled: bool = True
    # Becomes an ingest key of the project, so that senders which already use it carry on.
    api_key: str = Field("", max_length=500)
    # How long OTLP spans wait for their trace's root after the last of them came.
    settle_seconds: float = Field(20, ge=0, le=3600)
    sources: tuple[LangfuseSettings, ...] = ()
    writeback: WritebackSettings = WritebackSettings(enabled=False)


class IngestionSettings(Section):
    trace_ingestion: TraceIngestion = TraceIngestion()

    def to_store(self, change: ConfigChange) -> Self:
        """The key and the sources move to rows of their own, where secrets are hashed or encrypted."""
        from ingestion.langfuse.sources import apply_file
        from ingestion.push.keys import adopt_key

        block = self.trace_ingestion
        if block.api_key:
            adopt_key(change, block.api_key)
        # The stored settings list no sources, so only the operator's file can mean "none" by saying nothing.
        if "sources" in block.model_fields_set or (change.by_operator and "trace_ingestion" in change.keys):
            apply_file(change, block.sources)
        if "trace_ingestion" not in self.model_fields_set:
            return self
        kept = {
            name: getattr(block, name)
            for name in block.model_fields_set & {"enabled", "settle_seconds", "writeback"}
        }
        return self.model_copy(update={"trace_ingestion": TraceIngestion(**kept)})

    def stored(self, change: ConfigChange, previous: Self) -> None:
        from ingestion.langfuse.sources import apply_file
        from ingestion.langfuse.writeback import note_everything

        if change.by_operator and previous.model_fields_set and not self.model_fields_set:
            apply_file(change, ())
        writeback = self.trace_ingestion.writeback
        if writeback.enabled and writeback != previous.trace_ingestion.writeback:
            note_everything(change.project)
