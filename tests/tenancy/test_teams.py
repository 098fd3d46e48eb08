import re
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone
from django_scopes import ScopeError, scope, scopes_disabled

from annotation.items import NewItem, item_named, store_items
from annotation.models import Item, Label
from annotation.queue import next_assignment, submit
from tenancy.access import access_of
from tenancy.members import members_named
from tenancy.models import Activity, ApiKey, Invitation, Member, Organisation, ProjectRole, User
from tests.conftest import PASSWORD


def browser():
    return Client(headers={"Accept": "text/html"})


def invite(project, inviter, **fields):
    page = inviter.client.post(project.url("people"), {"invite": "1", "role": "annotator", **fields}).text
    found = re.search(r"/invitation/[\w-]+/", page)
    return found and found[0]


def sign_up(client, name):
    return client.post("/accounts/signup/", {"username": name, "password1": PASSWORD})


def role_of(name, slug="agent"):
    access = access_of(User.objects.get(username=name), "acme", slug)
    return access and access.role


@pytest.fixture
def project_manager(project, person):
    someone = person("")
    ProjectRole.objects.create(project=project, member=someone.member, role="manager")
    return someone


def test_tenant_models_refuse_to_be_queried_outside_a_scope(db):
    for model in (Item, Label, Member, ApiKey):
        with pytest.raises(ScopeError):
            model.objects.count()


def test_sign_up_is_closed_without_an_invitation(db):
    assert "by invitation" in sign_up(browser(), "stranger").text
    assert not User.objects.exists()


def test_an_invitation_admits_one_person_to_one_project(project, make_project, person):
    make_project(slug="other")
    link, first, second = invite(project, person()), browser(), browser()
    assert "Join" in first.get(link).text and "Join" in second.get(link).text
    sign_up(first, "first")
    sign_up(second, "second")
    assert (role_of("first"), role_of("first", "other")) == ("annotator", None)
    assert not User.objects.filter(username="second").exists()
    assert second.get(link).status_code == 404


def test_an_invitation_is_emailed_and_an_existing_account_joins_a_second_organisation(
    project, make_project, person, settings, mailoutbox
):
    settings.EMAIL_CONFIGURED = True
    guest = person("owner", project=make_project(org="other"), name="guest")
    link = invite(project, person("owner"), email="guest@example.com", role="viewer", everywhere="on")
    assert (mailoutbox[0].to, link in mailoutbox[0].body) == (["guest@example.com"], True)
    guest.client.get(link)
    assert role_of("guest") is None
    guest.client.post(link)
    assert (role_of("guest"), access_of(guest.user, "other", "agent").role) == ("viewer", "owner")


def test_an_invitation_never_lowers_a_role_and_expires(project, person):
    owner = person("owner")
    owner.client.post(invite(project, person()))
    assert role_of(owner.user.username) == "owner"
    link = invite(project, owner)
    Invitation.objects.update(expires_at=timezone.now())
    assert browser().get(link).status_code == 404


def test_a_newcomer_takes_over_imported_labels_only_when_invited_to(project, person):
    imported = members_named(project.organisation, ["rater"])["rater"]
    for name, fields in (("rater", {}), ("chosen", {"member": imported.pk})):
        client = browser()
        client.get(invite(project, person(), **fields))
        sign_up(client, name)
    assert dict(Member.objects.filter(name__startswith="rater").values_list("name", "user__username")) == {
        "rater": "chosen",
        "rater (2)": "rater",
    }


def test_nobody_gives_more_than_they_have(project, person, project_manager):
    manager, owner, annotator = person(), person("owner"), person("annotator")
    assert invite(project, manager, role="owner") is None
    invite(project, project_manager, everywhere="on")
    assert Invitation.objects.get().project == project
    for actor, target, change in (
        (manager, manager, {"organisation_role": "owner"}),
        (manager, owner, {"organisation_role": "viewer"}),
        (manager, owner, {"remove": "1"}),
        (manager, owner, {"project_role": "viewer"}),
        (project_manager, project_manager, {"organisation_role": "manager"}),
        (project_manager, project_manager, {"project_role": "owner"}),
        (project_manager, manager, {"project_role": "viewer"}),
        (project_manager, annotator, {"remove": "1"}),
        (owner, owner, {"remove": "1"}),
    ):
        before = role_of(target.user.username)
        actor.client.post(project.url("people"), {"member": target.member.pk, **change})
        assert role_of(target.user.username) == before, change


def test_removal_ends_access_keys_leases_and_invitations_and_keeps_labels(project, person):
    store_items(project, [NewItem("a", {}), NewItem("b", {})])
    leaver = person()
    submit(leaver.access, next_assignment(leaver.access).assignment.pk, {"outcome": "success"})
    assert leaver.api.post(project.url("api-queue-next")).status_code == 200
    link = invite(project, leaver, role="manager")
    ingest = leaver.api.post(project.url("api-keys"), {"role": "ingest"}).json()["key"]
    person("owner").client.post(project.url("people"), {"member": leaver.member.pk, "remove": "1"})
    assert leaver.client.get(project.url("annotate")).status_code == 404
    assert leaver.api.post(project.url("api-queue-next")).status_code == 401
    assert browser().get(link).status_code == 404
    assert (item_named("b").held, Label.objects.get().annotator) == (0, leaver.member)
    sent = Client().post(
        project.url("api-items"), [{"id": "c"}], "application/json", headers={"X-API-Key": ingest}
    )
    assert sent.status_code == 200
    assert Activity.objects.get(action="member.removed").actor == "owner-2"


def test_a_lowered_role_ends_the_keys_that_exceed_it(project, person):
    demoted = person()
    assert demoted.api.get(project.url("api-keys")).status_code == 200
    person().client.post(project.url("people"), {"member": demoted.member.pk, "project_role": "viewer"})
    assert demoted.api.get(project.url("api-summary")).status_code == 401


def test_a_key_is_hashed_shown_once_and_can_expire_or_be_revoked(project, person):
    manager = person()
    page = manager.client.post(project.url("keys"), {"name": "Reports", "role": "viewer", "days": 7}).text
    [token] = re.findall(r"assay_[0-9a-f]{64}", page)
    assert token not in manager.client.get(project.url("keys")).text + str(list(ApiKey.objects.values()))

    def status():
        return (
            Client().get(project.url("api-summary"), headers={"Authorization": f"Bearer {token}"}).status_code
        )

    assert status() == 200
    ApiKey.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert status() == 401
    ApiKey.objects.update(expires_at=None)
    manager.client.post(project.url("keys"), {"revoke": ApiKey.objects.get().pk})
    assert status() == 401


def test_create_key_prints_the_key_alone(project):
    printed = StringIO()
    call_command("create_key", org="acme", project="agent", role="annotator", user="rater", stdout=printed)
    assert re.fullmatch(r"assay_[0-9a-f]{64}\n", printed.getvalue())
    assert ApiKey.objects.get().member.name == "rater"
    with pytest.raises(CommandError, match="no such project"):
        call_command("create_key", org="acme", project="typo", role="ingest")


def test_the_rate_limit_is_per_organisation(project, make_project, person):
    other = make_project(org="other")
    Organisation.objects.filter(slug="acme").update(max_requests_per_minute=2)
    api = person().api
    # Five calls, so that three fall in one minute whenever they are made.
    refused = [reply for _ in range(5) if (reply := api.get(project.url("api-jobs"))).status_code == 429]
    assert 0 < int(refused[0]["Retry-After"]) <= 60
    assert person(project=other).api.get(other.url("api-jobs")).status_code == 200


def test_the_activity_list_shows_only_what_the_reader_manages(project, make_project, person, project_manager):
    make_project(slug="sibling")
    make_project(org="other", slug="foreign")

    def seen(reader):
        page = reader.client.get("/admin/tenancy/activity/", {"subject": "project"}).text
        return {slug for slug in ("agent", "sibling", "foreign") if f"Created the project {slug}" in page}

    assert (seen(project_manager), seen(person())) == ({"agent"}, {"agent", "sibling"})


def test_a_manager_creates_projects_from_every_starter_and_a_bad_file_creates_none(project, person):
    client, fields = person().client, {"name": "Agent", "organisation": project.organisation_id}
    for number, starter in enumerate(("agent", "rag", "pairwise", "sentiment"), 2):
        reply = client.post("/admin/new-project/", fields | {"starter": starter}, follow=True)
        assert reply.request["PATH_INFO"] == f"/admin/p/acme/agent-{number}/"
        assert ("Bring in traces" in reply.text, "not supported" in reply.text) == (True, False)
    reply = client.post("/admin/new-project/", fields | {"starter": "pasted", "text": "audit: {share: 7}"})
    assert "audit.share" in reply.text
    with scope(organisation=project.organisation_id):
        assert project.organisation.project_set.count() == 5


def test_only_open_sign_up_lets_people_found_organisations(project, person, settings):
    fields = {"name": "Mine", "new_organisation": "Acme", "starter": "rag"}
    assert person("annotator").client.post("/admin/new-project/", fields).status_code == 403
    settings.SIGN_UP = "open"
    sign_up(client := browser(), "founder")
    assert client.post("/admin/new-project/", fields).url == "/admin/p/acme-2/mine/"
    with scopes_disabled():
        assert Member.objects.values_list("organisation__slug", "role").get(name="founder") == (
            "acme-2",
            "owner",
        )
