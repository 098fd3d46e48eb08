"""A rule's `when`, checked and turned into a function of an item."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tenancy.blocks import did_you_mean

Test = Callable[[Any], bool]

MAX_DEPTH = 20
COMPARISONS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
OPERATORS = ("equals", "in", "contains", *COMPARISONS, "exists")
GROUPS = ("all", "any", "not")


def reader(path: str) -> Callable[[Mapping[str, Any]], Any]:
    """Reads a dotted path, giving None where it ends early. A key may itself have dots, as columns do."""
    if "." not in path:
        return lambda data: data.get(path)
    splits = [(path[:at], path[at + 1 :]) for at, character in enumerate(path) if character == "."]
    rests: dict[str, Callable[[Mapping[str, Any]], Any]] = {}

    def read(data: Mapping[str, Any]) -> Any:
        for head, rest in splits:
            if isinstance(below := data.get(head), dict):
                read_rest = rests.get(rest) or rests.setdefault(rest, reader(rest))
                if (value := read_rest(below)) is not None:
                    return value
        return data.get(path)

    return read


def as_number(value: Any) -> float | None:
    """Numbers and numeric text; not true and false."""
    if type(value) not in (int, float, str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def compile_condition(when: Any, where: str = "when", depth: int = 0) -> Test:
    """Everything in one mapping must hold. A mistake raises ValueError with its place and the fix."""
    if not isinstance(when, Mapping) or not when:
        raise ValueError(f"{where} should be a condition such as {{field: status, equals: error}}.")
    if depth > MAX_DEPTH:
        raise ValueError(f"conditions are nested more than {MAX_DEPTH} deep.")
    for key in when:
        if key not in ("field", *OPERATORS, *GROUPS):
            hint = did_you_mean(str(key), ["field", *OPERATORS, *GROUPS])
            raise ValueError(
                f"{where} has the unknown operator {key!r}. Use {', '.join(OPERATORS + GROUPS)}.{hint}"
            )
    tests = [_group(name, when[name], f"{where}.{name}", depth + 1) for name in GROUPS if name in when]
    if not when.keys() <= set(GROUPS):
        tests.append(_field_test(when, where))
    return _all(tests)


def fields_of(when: Mapping[str, Any]) -> Iterator[str]:
    """The paths that a valid condition reads."""
    return (path for path, _ in comparisons_of(when))


def comparisons_of(when: Mapping[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    """Each path that a valid condition reads, with the values that it looks for there."""
    if "field" in when:
        yield when["field"].strip(), [when.get("equals"), when.get("contains"), *when.get("in", ())]
    for child in (*when.get("all", ()), *when.get("any", ()), *([when["not"]] if "not" in when else ())):
        yield from comparisons_of(child)


def _all(tests: list[Test]) -> Test:
    return tests[0] if len(tests) == 1 else lambda value: all(test(value) for test in tests)


def _group(name: str, operand: Any, where: str, depth: int) -> Test:
    if name == "not":
        inner = compile_condition(operand, where, depth)
        return lambda data: not inner(data)
    if not isinstance(operand, list) or not operand:
        raise ValueError(f"{where} should be a list of one or more conditions.")
    tests = [compile_condition(each, f"{where}[{index}]", depth) for index, each in enumerate(operand)]
    return _all(tests) if name == "all" else lambda data: any(test(data) for test in tests)


def _field_test(when: Mapping[str, Any], where: str) -> Test:
    path = when.get("field")
    if not isinstance(path, str) or not path.strip():
        raise ValueError(f"{where} needs a field, the name of what to test, such as status.")
    tests = [_operator(name, when[name], f"{where}.{name}") for name in OPERATORS if name in when]
    if not tests:
        raise ValueError(f"{where} needs an operator beside its field: one of {', '.join(OPERATORS)}.")
    read, test = reader(path.strip()), _all(tests)
    return lambda data: test(read(data))


def _fold(value: Any) -> Any:
    return value.strip().casefold() if isinstance(value, str) else value


def _operator(name: str, operand: Any, where: str) -> Test:
    if operand is None:
        raise ValueError(f"{where} has no value. To test for a missing field, use exists: false.")
    if name == "exists":
        if not isinstance(operand, bool):
            raise ValueError(f"{where} should be true or false, not {operand!r}.")
        return lambda value: (value is not None) is operand
    if name in COMPARISONS:
        compare, bound = COMPARISONS[name], as_number(operand)
        if bound is None:
            raise ValueError(f"{where} should be a number, not {operand!r}.")
        return lambda value: (number := as_number(value)) is not None and compare(number, bound)
    if name == "contains":
        return _contains(operand)
    if name == "in" and not isinstance(operand, list):
        raise ValueError(f"{where} should be a list, such as [{operand}].")
    allowed = [_fold(each) for each in (operand if name == "in" else [operand])]
    return lambda value: value is not None and _fold(value) in allowed


def _contains(operand: Any) -> Test:
    element, text = _fold(operand), str(operand).casefold()

    def contains(value: Any) -> bool:
        if isinstance(value, str):
            return text in value.casefold()
        return isinstance(value, list) and any(_fold(each) == element for each in value)

    return contains
