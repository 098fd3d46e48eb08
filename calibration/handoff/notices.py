"""Telling managers that the hand-off has stopped."""

from smtplib import SMTPException
from typing import Any

from django.conf import settings
from django.core.mail import send_mail
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce

from calibration.handoff.models import Certificate, Handoff
from calibration.handoff.settings import HandoffSettings
from jobs.models import Job
from jobs.runner import Outcome, finish, start_job, wait
from tenancy.activity import log_activity
from tenancy.errors import Refused
from tenancy.models import Member, Project, ProjectRole
from tenancy.roles import Role
from tenancy.secret_store import Replacement

KIND = "handoff-notice"
ATTEMPTS = 6
FIRST_RETRY_SECONDS = 20


def tell_of_stop(project: Project, certificate: Certificate) -> None:
    plan = HandoffSettings.of(project).handoff
    if plan is None:
        return
    link = f"{settings.PUBLIC_URL.rstrip('/')}{project.url('handoff')}"
    event = {
        "event": "handoff.stopped",
        # Chat services' incoming webhooks show this key.
        "text": f"Assay has stopped the hand-off. {certificate.stop_reason} "
        f"{certificate.returned:,} items go back to the queue. {link}",
        "organisation": project.organisation.slug,
        "project": project.slug,
        "certificate": certificate.pk,
        "cause": certificate.stop_cause,
        "reason": certificate.stop_reason,
        "returned": certificate.returned,
        "url": link,
    }
    for channel in ["webhook", *(["email"] if plan.email else [])]:
        start_job(project, KIND, {"channel": channel, "event": event})


def step(job: Job) -> Outcome:
    channel = job.params["channel"]
    try:
        {"email": _email, "webhook": _webhook}[channel](job.project, job.params["event"])
    except (Refused, SMTPException, OSError) as error:
        attempts = job.state["attempts"] = job.state.get("attempts", 0) + 1
        if attempts < ATTEMPTS:
            return wait(FIRST_RETRY_SECONDS * 2 ** (attempts - 1), f"{error} Trying again.")
        log_activity(
            job.project, None, "handoff.notice_failed", f"Could not send the notice by {channel}: {error}"
        )
        raise Refused(str(error)) from None
    return finish()


def managers_addresses(project: Project) -> list[str]:
    in_project = ProjectRole.objects.filter(member=OuterRef("pk")).values("role")
    managers = Member.objects.annotate(here=Coalesce(Subquery(in_project), "role")).filter(
        here__in=(Role.OWNER, Role.MANAGER), is_active=True, user__is_active=True
    )
    return sorted(filter(None, managers.values_list("user__email", flat=True)))


def _email(project: Project, event: dict[str, Any]) -> None:
    subject = " ".join(f"The hand-off in {project.name} has stopped".split())
    send_mail(subject, event["text"], None, managers_addresses(project))


def replace_webhook(replacement: Replacement) -> bool:
    """The secret is the whole URL, or a token in it that was for this address."""
    from tenancy.outbound import address_of

    state, old, secret = Handoff.objects.first(), replacement.old, replacement.secret
    if state is None or not (state.webhook_url == old or (secret.address and old in state.webhook_url)):
        return False
    url = state.webhook_url.replace(old, secret.value)
    if not replacement.applies_to(old, sent_to=url):
        return False
    address_of(url)
    Handoff.objects.update(webhook_url=url)
    return True


def _webhook(project: Project, event: dict[str, Any]) -> None:
    from tenancy.outbound import OutboundError, fetch

    state = Handoff.objects.first()
    if state and state.webhook_url:
        reply = fetch(project.organisation, "POST", state.webhook_url, json=event, timeout=10)
        if not reply.ok:
            raise OutboundError(f"The webhook answered {reply.status}.")
