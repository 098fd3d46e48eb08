"""The settings of a hand-off, resolved against the project as it is now."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import numpy as np
from django.db.models import QuerySet

from annotation.models import Item, on_display
from annotation.schemes import Scheme
from annotation.settings import TaskSettings
from calibration.handoff.models import Certificate, StopCause
from calibration.handoff.settings import HandoffPlan, HandoffSettings
from judging.models import Prediction, PromptVersion
from judging.versions import current_version, judges
from stats.certification import Judged
from stats.confusion import encode
from stats.jury import ABSTAINED, NOT_ASKED
from tenancy.blocks import did_you_mean
from tenancy.errors import Conflict
from tenancy.models import Project
from triage.conditions import fields_of
from triage.learned.fields import model_fields
from triage.settings import Rule, TriageSettings

# How a manager is told that each of the terms has changed.
CHANGES = {
    "scheme": "The scheme was changed.",
    "labels": "The scheme's labels were changed.",
    "rules": "The triage rules changed, and with them the traffic that the certificate is about.",
    "current": "The current prompt version changed.",
    "judges": "The judges were changed.",
    "versions": "A judge's prompt version changed.",
    "max_error": "The tolerated error was changed.",
    "confidence": "The confidence was changed.",
    "checkpoints": "The checkpoints were changed.",
}


@dataclass(frozen=True)
class Plan:
    project: Project
    settings: HandoffPlan
    scheme: Scheme
    chosen: Sequence[PromptVersion]
    current: PromptVersion

    @classmethod
    def of(cls, project: Project) -> Self:
        """Raises Conflict, with the reason, while the project cannot have a hand-off."""
        task, settings = TaskSettings.of(project), HandoffSettings.of(project).handoff
        if settings is None:
            raise Conflict("The hand-off is not set up.")
        if not task.audit.share:
            raise Conflict("The audit is off, so nothing can check the judge. Set audit.share above 0.")
        scheme = settings.scheme_in(project)
        if required := [each.name for each in task.annotation_schemes if each.required and each != scheme]:
            raise Conflict(
                f"{required[0]} is a required scheme, and nobody would answer it for settled items."
            )
        if (current := current_version(project, scheme.name)) is None:
            raise Conflict(f"{scheme.name} has no judge yet. Run one, or import verdicts.")
        known = judges(project, scheme.name)
        for name in settings.judges:
            if name not in known:
                raise Conflict(f"No judge is called {name!r} yet.{did_you_mean(name, list(known))}")
        return cls(project, settings, scheme, [known[name] for name in settings.judges] or [current], current)

    @property
    def labels(self) -> Sequence[Any]:
        return self.scheme.categories or ()

    @cached_property
    def flagging_rules(self) -> list[Rule]:
        """Rules send an item to people, unless they move it down or follow from the hand-off."""
        triage = TriageSettings.of(self.project).triage
        up = 1 if triage.order == "desc" else -1
        return [
            rule
            for rule in (triage.rules_in_force if triage.enabled else ())
            if up * (rule.priority - triage.default_priority) >= 0
            and not all(field.startswith("handoff.") for field in fields_of(rule.when))
        ]

    @cached_property
    def flags_by_verdict(self) -> bool:
        """Then an item is not known to be unflagged until the current judge has seen it."""
        signal = f"judge.{self.scheme.name}"
        return any(field.startswith(signal) for rule in self.flagging_rules for field in fields_of(rule.when))

    @cached_property
    def versions(self) -> Sequence[PromptVersion]:
        """The judges that have a vote. If rules read the current one's, it comes first."""
        return list(dict.fromkeys([self.current, *self.chosen])) if self.flags_by_verdict else self.chosen

    @cached_property
    def terms(self) -> dict[str, Any]:
        """All that a certificate depends on. It holds only while these stay the same."""
        rules = sorted(repr(rule.when) for rule in self.flagging_rules)
        terms: dict[str, Any] = {
            "scheme": self.scheme.name,
            "labels": list(self.labels),
            "judges": [version.judge for version in self.versions],
            "versions": [version.public_id for version in self.versions],
            "current": self.current.public_id,
            "rules": hashlib.sha256(repr(rules).encode()).hexdigest()[:16],
            "max_error": self.settings.max_error,
            "confidence": self.settings.confidence,
            "checkpoints": list(self.settings.checkpoints),
        }
        return terms | {"since": self._since(terms["versions"])}

    def _since(self, versions: list[str]) -> str | None:
        """After these judges have drifted, only the traffic since then can certify them again."""
        drifted = Certificate.objects.filter(stop_cause=StopCause.DRIFT, terms__versions=versions)
        times = drifted.values_list("created_at", "trusted_until")
        return max((max(filter(None, pair)).isoformat() for pair in times), default=None)

    def change_since(self, certificate: Certificate) -> str | None:
        return next(
            (text for key, text in CHANGES.items() if certificate.terms[key] != self.terms[key]), None
        )

    def certificates(self) -> QuerySet[Certificate]:
        return Certificate.objects.filter(terms=self.terms).order_by("pk")

    def unflagged(self) -> QuerySet[Item]:
        return Item.objects.exclude(rule__in=[rule.title for rule in self.flagging_rules])

    def traffic(self) -> QuerySet[Item]:
        """What a certificate is about."""
        items, since = self.unflagged().filter(audit_share__gt=0), self.terms["since"]
        return items.filter(arrived_at__gte=datetime.fromisoformat(since)) if since else items

    def judged(self, items: Sequence[int], gold: Sequence[Any] = ()) -> Judged:
        """The items' votes and fields, in the order given. A verdict on earlier content does not count."""
        row = {item: place for place, item in enumerate(items)}
        column = {version.pk: place for place, version in enumerate(self.versions)}
        code = {label: place for place, label in enumerate(self.labels)}
        votes = np.full((len(items), len(column)), NOT_ASKED)
        fresh = Prediction.objects.filter(on_display(), version__in=column, item__in=row)
        for item, version, value in fresh.values_list("item_id", "version_id", "value"):
            votes[row[item], column[version]] = code.get(value, ABSTAINED)
        task = TaskSettings.of(self.project)
        fields: list[dict[str, Any]] = [{} for _ in items]
        flagging = {rule.title for rule in self.flagging_rules}
        for item, facets, signals, rule in Item.objects.filter(pk__in=row).values_list(
            "pk", "facets", "signals", "rule"
        ):
            # Training labels are mostly on flagged items, and must not teach that the rest are as bad.
            fields[row[item]] = model_fields(task, facets, signals) | (
                {"handoff.flagged": True} if rule in flagging else {}
            )
        return Judged(votes, fields, encode(gold, self.labels))
