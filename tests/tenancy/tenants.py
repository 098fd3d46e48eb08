"""A project with one of everything that a route can name."""

from dataclasses import dataclass

from django.apps import apps
from django_scopes import scopes_disabled

from annotation.items import item_named
from ingestion.imports.models import Upload
from jobs.models import Job
from judging.versions import current_version
from judging.workbench.models import Proposal, Trial
from tenancy.models import Activity, AllowedAddress, OrganisationOwned, Project, ProjectOwned, Secret
from tenancy.scopes import project_scope

# Nobody has allowed this address, so no call is ever made to it.
NOWHERE = "http://127.0.0.1:9"
SECRET = "sk-in-no-reply"


@dataclass
class Tenant:
    project: Project
    # By the name of the path's argument.
    ids: dict
    admin_ids: dict


def furnish(project, person, mark):
    """Every name and text in it holds `mark`."""
    owner, item = person("owner", project, name=f"{mark}-owner"), f"{mark}-item"

    def post(route, body=None):
        reply = owner.api.post(project.url(route), body)
        assert reply.status_code < 300, reply.text
        return reply.json()

    post("api-items", [{"id": name, "text": f"{mark} text"} for name in (item, f"{mark}-other")])
    post("api-labels", [{"item": item, "annotator": f"{mark}-rater", "answers": {"outcome": "success"}}])
    post(
        "api-verdicts",
        [{"item": item, "judge": f"{mark}-judge", "scheme": "outcome", "samples": ["failure"]}],
    )
    model = {"model": f"{mark}-model", "base_url": NOWHERE, "api_key": SECRET}
    source = {"name": mark, "api_url": NOWHERE, "public_key": f"pk-{mark}", "secret_key": SECRET}
    with project_scope(project):
        version, organisation = current_version(project, "outcome"), project.organisation
        job = Job.objects.create(project=project, kind="rescore", status="paused", message=mark)
        ids = {
            "item": item_named(item).pk,
            "item_id": item,
            "assignment": post("api-queue-next")["assignment"],
            "version": version.public_id,
            "job": job.pk,
            "trial": Trial.objects.create(project=project, version=version, items=[], picked=False).pk,
            "proposal": Proposal.objects.create(project=project, method="few_shot", base=version).pk,
            "upload": Upload.objects.create(project=project, name=f"{mark}.csv", complete=True).pk,
            "source": post("api-sources", source)["id"],
            "study": post("api-studies", {"name": mark, "models": [model], "start": False})["id"],
            "member": person("annotator", project, name=f"{mark}-annotator").member.pk,
            "invitation": post("api-invitations", {"role": "viewer", "email": f"{mark}@example.com"})["id"],
            "key": post("api-keys", {"role": "viewer", "name": mark})["id"],
            "name": "report.json",
        }
        admin_ids = {
            "organisation": organisation.pk,
            "user": owner.user.pk,
            "secret": Secret.objects.create(
                organisation=organisation, name=mark, value=SECRET, address=NOWHERE
            ).pk,
            "allowedaddress": AllowedAddress.objects.create(
                organisation=organisation, host=f"{mark}.example", port=1
            ).pk,
            "activity": Activity.objects.filter(project=project).last().pk,
        }
    return Tenant(project, ids, admin_ids)


def snapshot(tenant):
    """Every row of the tenant's."""
    owners = {
        ProjectOwned: {"project": tenant.project},
        OrganisationOwned: {"organisation": tenant.project.organisation},
    }
    with scopes_disabled():
        return {
            model.__name__: list(model.objects.filter(**owner).order_by("pk").values())
            for model in apps.get_models()
            for base, owner in owners.items()
            if issubclass(model, base)
        }
