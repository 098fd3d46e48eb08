"""Gives a table's cells their types. A column's first cells say what it holds.

A cell that does not fit its column stays text, so nothing is lost to a wrong guess.
"""

import ast
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec

from ingestion.decoding import DROPPED_NUMBER, decode_json
from ingestion.limits import MB
from tenancy.errors import Refused

# Takes a cell's text and a list to which it adds a word on anything that it changed or assumed.
Converter = Callable[[str, list[str]], Any]


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{thousands} \u00a0\u202f’'][0-9]{{3}})+"
    return re.compile(
        rf"(?P<sign>[-+−]?)(?:(?P<whole>{whole})|(?=[{decimal}]))"
        rf"(?:[{decimal}](?P<fraction>[0-9]+))?(?P<power>[eE][-+]?[0-9]{{1,3}})?"
    )


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_NOT_DIGITS = re.compile(r"[^0-9]")
# Postcodes, phone numbers and lists of ids.
_CODE = re.compile(r"0[0-9]+|\+[0-9 ]{7,}")
# How pandas writes whole numbers once their column has held a gap.
_POINT_ZERO = re.compile(r"\s*(0|[1-9][0-9]{0,14})[.,]0\s*")
_NOT_FINITE = frozenset({"nan", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"})
_NO_VALUE = frozenset({"na", "n/a", "#n/a", "null", "none", "-", *_NOT_FINITE})
_BOOLEANS = {"true": True, "false": False}
_LIST_OF_OBJECTS = re.compile(r"\s*\[\s*\{")
_LONGEST_NUMBER = 100
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，＋－", "0123456789.,+-")


def converters(
    columns: dict[str, list[str]], *, text_fields: frozenset[str], id_key: str, delimiter: str
) -> list[Converter]:
    """A converter for each column, given a sample of its cells that are not empty."""
    typed = {name: cells for name, cells in columns.items() if name not in text_fields and name != id_key}
    numeric = {name: cells for name, cells in typed.items() if _holds_numbers(cells)}
    own_marks = {name: _decimal_marks(cells) for name, cells in numeric.items()}
    file_marks = set().union(*own_marks.values())

    def converter(name: str) -> Converter:
        if name in numeric:
            return _number_converter(name, numeric[name], own_marks[name] or file_marks, delimiter)
        if name == id_key:
            return (
                _whole_id if columns[name] and all(map(_POINT_ZERO.fullmatch, columns[name])) else _as_typed
            )
        if name not in typed:
            return _trace
        if typed[name] and _most(typed[name], lambda cell: cell.strip().lower() in _BOOLEANS):
            return _boolean
        # A column that is empty so far can be judged only cell by cell.
        return _structure if typed[name] else _late_value(file_marks)

    return [converter(name) for name in columns]


def _most(cells: Sequence[str], fits: Callable[[str], Any]) -> bool:
    given = [cell for cell in cells if cell.strip().lower() not in _NO_VALUE]
    return bool(given) and 2 * sum(1 for cell in given if fits(cell)) >= len(given)


def _narrow(text: str) -> str:
    return (text if text.isascii() else text.translate(_FULL_WIDTH)).strip()


def _marks_that_fit(cell: str) -> set[str]:
    cell = _narrow(cell)
    return {
        mark for mark, number in _NUMBER.items() if len(cell) < _LONGEST_NUMBER and number.fullmatch(cell)
    }


def _holds_numbers(cells: Sequence[str]) -> bool:
    if cells and all(cell.strip().lower() in _NOT_FINITE for cell in cells):
        return True
    return _most(cells, _marks_that_fit) and not any(_CODE.fullmatch(cell.strip()) for cell in cells)


def _decimal_marks(cells: Sequence[str]) -> set[str]:
    """The marks that some cell proves: 0,5 proves the comma, and 1,234 proves nothing."""
    return {mark for cell in cells if len(marks := _marks_that_fit(cell)) == 1 for mark in marks}


def _number_converter(name: str, cells: Sequence[str], proven: set[str], delimiter: str) -> Converter:
    if len(proven) == 1:
        (mark,), doubt = proven, ""
    elif delimiter == ";" and not proven and any("," in cell for cell in cells):
        mark, doubt = (
            ",",
            f"Commas in column {name!r} were read as decimal commas: 1,234 is a little over one.",
        )
    else:
        mark = ""
        doubt = (
            f"Column {name!r} has cells such as 1,234, which may be about one or about a thousand. They stay "
            "text; write them without thousands separators and with a decimal point."
        )
    # Versions 1.9 and 1.10 are not numbers; the padded scores 0.90 and 0.10 are.
    widths = {
        len(parts[1]) for cell in cells if len(parts := re.split(r"[.,](?=[0-9]+$)", cell.strip())) == 2
    }
    return partial(_number, mark=mark, doubt=doubt, drop_zeros=len(widths) <= 1)


def _number(text: str, notes: list[str], *, mark: str, doubt: str, drop_zeros: bool) -> Any:
    cell = _narrow(text)
    if len(cell) >= _LONGEST_NUMBER:
        return text
    match = _NUMBER[mark or "."].fullmatch(cell)
    if "," in cell and doubt and len(_marks_that_fit(cell)) == 2:
        notes.append(doubt)
        if not mark:
            return text
    # A cell that fits only the other mark is not in doubt.
    match = match or _NUMBER["." if mark == "," else ","].fullmatch(cell)
    if not match:
        if cell.lower() not in _NOT_FINITE:
            return text
        notes.append(DROPPED_NUMBER)
        return None
    sign, whole, fraction, power = match.groups()
    plain = ("-" if sign in ("-", "−") else "") + _NOT_DIGITS.sub("", whole or "0")
    if not fraction and not power:
        return int(plain)
    plain += (f".{fraction}" if fraction else "") + (power or "")
    number = float(plain)
    if abs(number) == float("inf"):
        notes.append(DROPPED_NUMBER)
        return None
    if repr(number) == plain:
        return number
    padded = fraction and fraction.endswith("0") and fraction.strip("0")
    exact = Decimal(repr(number)) == Decimal(plain) or len(Decimal(plain).as_tuple().digits) <= 17
    return number if exact and (drop_zeros or not padded) else plain


def _late_value(file_marks: set[str]) -> Converter:
    number = _number_converter("", [], file_marks if len(file_marks) == 1 else {"."}, "")

    def convert(text: str, notes: list[str]) -> Any:
        value = _boolean(text, notes)
        value = number(value, notes) if isinstance(value, str) else value
        return _structure(value, notes) if isinstance(value, str) else value

    return convert


def _as_typed(text: str, notes: list[str]) -> str:
    return text


def _whole_id(text: str, notes: list[str]) -> str:
    if not (match := _POINT_ZERO.fullmatch(text)):
        return text
    notes.append("Ids such as 7.0 were read as 7, as they are in JSON.")
    return match[1]


def _boolean(text: str, notes: list[str]) -> Any:
    return _BOOLEANS.get(text.strip().lower(), text)


def _trace(text: str, notes: list[str]) -> Any:
    """Displayed text stays as it was written, even if it is JSON, unless it is a list of steps."""
    return _structure(text, notes) if _LIST_OF_OBJECTS.match(text) else text


def _structure(text: str, notes: list[str]) -> Any:
    """A list or an object, written as JSON or, as pandas writes it, as Python."""
    cell = text.strip()
    if cell[0] + cell[-1] not in ("[]", "{}"):
        return text
    try:
        value, repairs = decode_json(cell.encode())
    except Refused:
        if len(cell) > MB or not cell.lstrip("[{").startswith("'"):
            return text
        try:
            value, repairs = decode_json(msgspec.json.encode(ast.literal_eval(cell)))
        except (Refused, ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return text
    notes.extend(repairs)
    return value
