"""Finding and making members."""

from collections.abc import Iterable
from itertools import count

from django_scopes import scope

from tenancy.errors import Refused
from tenancy.models import Member, Organisation, User

MAX_NAME_LENGTH = 200


def members_named(organisation: Organisation, names: Iterable[str]) -> dict[str, Member]:
    """The members of these names. Those that do not exist are made, with no account and no role."""
    wanted = set(names)
    for name in wanted:
        check_name(name)
    with scope(organisation=organisation.pk):
        found = {member.name: member for member in Member.objects.filter(name__in=wanted)}
        if missing := wanted - found.keys():
            new = [Member(organisation=organisation, name=name) for name in sorted(missing)]
            Member.objects.bulk_create(new, ignore_conflicts=True)
            found |= {member.name: member for member in Member.objects.filter(name__in=missing)}
    return found


def check_name(name: str) -> None:
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise Refused(f"A person's name has 1 to {MAX_NAME_LENGTH} characters.")


def member_for_user(organisation: Organisation, user: User) -> Member:
    """The user's member, made with no role if need be. It never takes over a namesake's labels."""
    with scope(organisation=organisation.pk):
        if member := Member.objects.filter(user=user).first():
            return member
        taken = set(Member.objects.filter(name__startswith=user.username).values_list("name", flat=True))
        names = (user.username if n == 1 else f"{user.username} ({n})" for n in count(1))
        name = next(name for name in names if name not in taken)
        return Member.objects.get_or_create(organisation=organisation, user=user, defaults={"name": name})[0]
