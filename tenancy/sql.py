"""Hand-written queries, for the hot paths where building them through the ORM costs more than running them.

They bypass scopes, so each one names its project itself.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

import msgspec
import psycopg
from django.db import OperationalError, connection, transaction
from django.db.models import Model
from django.db.models.expressions import RawSQL
from psycopg.errors import DeadlockDetected
from psycopg.types.string import BytesBinaryDumper

Params = Sequence[Any] | Mapping[str, Any]
T = TypeVar("T")

DEADLOCK_RETRIES = 5
# Within another transaction only the work's own locks are freed, which may not help.
NESTED_RETRIES = 2
# Trying again at once can take the freed locks back before the other side has woken.
GIVE_WAY_SECONDS = 0.1
# Given a project that its statistics have not seen, PostgreSQL expects one row and takes any index that leads
# with the project, which reads all of it. A subquery hides the value, so it plans for an average project.
THE_PROJECT = "project_id = (SELECT %(project)s::bigint)"
# For a query that lists its rows. Named both ways, the project is taken to be its known size plus the
# average, so that reading all of it does not look cheap for a large project either.
PROJECT_BOTH_WAYS = "ANY(ARRAY[%(project)s::bigint, (SELECT %(project)s::bigint)])"


def fetch(sql: str, params: Params = (), *, prepared: bool = False) -> list[tuple[Any, ...]]:
    """A `prepared` statement is planned once for each connection, so its plan must suit every project."""
    with connection.cursor() as cursor:
        if prepared:
            cursor.cursor = psycopg.Cursor(connection.connection)
            connection.connection.prepare_threshold = 0
        try:
            cursor.execute(sql, params)
        finally:
            # While it is set, psycopg remembers every statement, and Django's have their parameters in them.
            connection.connection.prepare_threshold = None
        # `description` would tell the same, but it builds an object for each column.
        return [] if cursor.rownumber is None else cursor.fetchall()


def copy_rows(table: str, columns: Mapping[str, str], rows: Iterable[tuple[Any, ...]]) -> None:
    """`columns` gives the type of each, by its name."""
    statement = f"COPY {table} ({', '.join(columns)}) FROM STDIN (FORMAT BINARY)"
    with connection.wrap_database_errors, connection.cursor() as cursor:
        # psycopg would pick a slower dumper, written in Python.
        cursor.adapters.register_dumper(None, BytesBinaryDumper)
        with cursor.copy(statement) as copy:
            copy.set_types(list(columns.values()))
            for row in rows:
                copy.write_row(row)


def as_json(rows: Any) -> str:
    """Many rows as one parameter, which is far cheaper to send than a parameter for each value."""
    return msgspec.json.encode(rows).decode()


def among(ids: Iterable[int]) -> RawSQL:
    """For an `__in` look-up. As one parameter, thousands of ids cost far less to send and to plan."""
    return RawSQL("SELECT unnest(%s::bigint[])", ["{" + ",".join(map(str, ids)) + "}"])


def retried(work: Callable[[], T]) -> T:
    """Run `work` in a transaction, and again if PostgreSQL ended it to break a deadlock."""
    for _ in range(NESTED_RETRIES if connection.in_atomic_block else DEADLOCK_RETRIES):
        try:
            with transaction.atomic():
                return work()
        except OperationalError as error:
            if not isinstance(error.__cause__, DeadlockDetected):
                raise
            time.sleep(GIVE_WAY_SECONDS)
    with transaction.atomic():
        return work()


@cache
def columns(model: type[Model], alias: str) -> str:
    """The select list from which `fetch_models` builds an instance."""
    return ", ".join(f'{alias}."{field.column}"' for field in model._meta.concrete_fields)


def fetch_models(sql: str, params: Params, *models: type[Model], prepared: bool = False) -> list[list[Any]]:
    """Per row, an instance of each model from its `columns`, followed by any further values."""
    results = []
    for row in fetch(sql, params, prepared=prepared):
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
