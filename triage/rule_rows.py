"""A rule as one row of the editor's form, and back."""

import re
from dataclasses import dataclass
from typing import Any, Self

from tenancy.blocks import parse
from tenancy.errors import Refused
from tenancy.sql import as_json
from tenancy.text import load_json
from tenancy.yaml_text import read_yaml, write_yaml
from triage.settings import Rule

NESTED = "yaml"
OPERATOR_NAMES = {
    "equals": "is",
    "in": "is one of",
    "contains": "contains",
    "lt": "is under",
    "lte": "is at most",
    "gt": "is over",
    "gte": "is at least",
    "exists": "is present",
    "missing": "is missing",
    NESTED: "several conditions (YAML)",
}


@dataclass
class RuleRow:
    name: str = ""
    badge: str = ""
    priority: str = "50"
    field: str = ""
    operator: str = "equals"
    value: str = ""

    @classmethod
    def of(cls, rule: Rule) -> Self:
        when = dict(rule.when)
        field = when.pop("field", "")
        row = cls(rule.name, rule.badge, as_json(rule.priority).removesuffix(".0"), field)
        if field and len(when) == 1:
            [(row.operator, operand)] = when.items()
            if row.operator == "exists":
                row.operator = "exists" if operand else "missing"
            else:
                row.value = ", ".join(map(_typed, operand)) if row.operator == "in" else _typed(operand)
            if operand != [] and row._condition() == rule.when:
                return row
        row.field, row.operator, row.value = "", NESTED, write_yaml(rule.when, flow=True).strip()
        return row

    @property
    def is_blank(self) -> bool:
        return not (self.name or self.badge or self.field or self.value)

    def as_keys(self) -> dict[str, Any]:
        """The rule as the project file has it. Refused when the row is not a valid rule."""
        keys = {"name": self.name, "priority": self.priority or 0, "when": self._condition()}
        rule = parse(Rule, keys | ({"badge": self.badge} if self.badge else {}), what="This rule")
        return rule.model_dump(exclude_unset=True)

    def _condition(self) -> dict[str, Any]:
        if self.operator == NESTED:
            return read_yaml(self.value, what="The condition")
        if self.operator in ("exists", "missing"):
            return {"field": self.field, "exists": self.operator == "exists"}
        if not self.value:
            raise Refused("Give a value to compare the field with.")
        listed = self.value[1:-1] if self.value[0] + self.value[-1] == "[]" else self.value
        values = [_meant(part) for part in re.split(r"[,\n]", listed) if part.strip()]
        return {"field": self.field, self.operator: values if self.operator == "in" else _meant(self.value)}


def _meant(text: str) -> Any:
    """500 is a number and true is true; "500" in quotes, and anything else, is text."""
    try:
        value = load_json(text.lower() if text.strip().lower() in ("true", "false") else text)
    except Refused:
        value = None
    return text.strip() if value is None else value


def _typed(value: Any) -> str:
    return value if isinstance(value, str) and value and _meant(value) == value else as_json(value)
