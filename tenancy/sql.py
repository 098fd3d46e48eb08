"""Hand-written queries, for the hot paths where building them through the ORM costs more than running them.

They bypass scopes, so each one names its project itself.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from django.db import connection
from django.db.models import Model

Params = Sequence[Any] | Mapping[str, Any]


def fetch(sql: str, params: Params = ()) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.fetchall() if cursor.description else []


@cache
def columns(model: type[Model], alias: str) -> str:
    """The select list from which `fetch_models` builds an instance."""
    return ", ".join(f'{alias}."{field.column}"' for field in model._meta.concrete_fields)


def fetch_models(sql: str, params: Params, *models: type[Model]) -> list[list[Any]]:
    """Per row, an instance of each model from its `columns`, followed by any further values."""
    results = []
    for row in fetch(sql, params):
        values = iter(row)
        instances: list[Any] = []
        for model in models:
            names, converters = _layout(model)
            fields = [
                convert(value, None, connection) if convert else value
                for convert, value in zip(converters, values, strict=False)
            ]
            instances.append(model.from_db("default", names, fields))
        results.append([*instances, *values])
    return results


@cache
def _layout(model: type[Model]) -> tuple[list[str], list[Any]]:
    fields = model._meta.concrete_fields
    return [field.attname for field in fields], [getattr(field, "from_db_value", None) for field in fields]
