"""Joins pushed and polled traffic to the rest of Assay. Called once, when the app is ready."""

from annotation import extensions
from ingestion.langfuse import pages, polling, sources, writeback
from ingestion.push import keys, waiting
from ingestion.settings import IngestionSettings
from jobs.runner import every, register_job
from tenancy.navigation import Entry, Group, entries
from tenancy.roles import Permission
from tenancy.secret_store import copy_holders
from tenancy.sections import sections


def register() -> None:
    sections.append(IngestionSettings)
    copy_holders["a Langfuse key"] = sources.replace_keys
    copy_holders["the ingest key"] = keys.replace_key
    register_job(sources.POLL, "Polling Langfuse", polling.poll_step, calls_out=True)
    every(1, polling.start_due_polls)
    every(3, waiting.release_quiet_traces)
    extensions.items_changed.append(writeback.items_changed)
    extensions.item_panels.append(pages.item_panel)
    extensions.overview_panels.append(extensions.Panel(5, pages.overview_panel))
    entries.append(Entry(Group.DATA, 20, "Connect", "cable", "connect", Permission.MANAGE))
    entries.append(Entry(Group.DATA, 30, "Langfuse", "sync", "langfuse", Permission.MANAGE))
