"""YAML as people mean it: `yes`, `no`, `007`, `12:30` and dates stay the words that were typed."""

import re
from collections.abc import Callable
from typing import Any

import yaml

from tenancy.blocks import key_path
from tenancy.errors import Refused, TooLarge
from tenancy.text import clean_json

MAX_YAML_BYTES = 1 << 20
MAX_DEPTH = 50
# Aliases count each time they are used.
MAX_VALUES = 100_000
MAX_CHARACTERS = 4 * MAX_YAML_BYTES

_TAG = "tag:yaml.org,2002:"
_SCALARS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "null": (r"~|null|Null|NULL|", lambda text: None),
    "bool": (r"true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
    "int": (r"-?(0|[1-9][0-9]{0,99}|[1-9][0-9]{0,2}(_[0-9]{3}){1,9})", int),
    "float": (r"-?((0|[1-9][0-9]{0,99})(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?", float),
}
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep, or an alias contains itself."
# What a web page or a chat leaves in text that is copied from it.
_PASTED = re.compile(r"^(?P<fence>```)|(^ *-?|:)\xa0", re.MULTILINE)
_HINTS = {
    "'\\t' that cannot start": "Indent with spaces, not tabs.",
    "mapping values are not allowed": "Check the indentation, and put quotes round text that holds a colon.",
    "that cannot start any token": "Put quotes round the text.",
    "while parsing a flow": "Close each { and [, and inside them put quotes round text with punctuation.",
    "unknown escape character": "Use single quotes round text that holds a backslash.",
    "but found another document": "Remove the second --- line.",
}


class _Composer(yaml.BaseLoader):
    depth = values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH or self.flow_level > MAX_DEPTH:
            raise Refused(_TOO_DEEP)
        # Parsing is the slow part, so it stops at the limit. A mapping's keys have no index.
        self.values += index is not None
        if self.values > MAX_VALUES:
            raise TooLarge(f"holds more than {MAX_VALUES:,} values.")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _Dumper(yaml.SafeDumper):
    """Quotes any text that this module or another YAML reader would take for something else."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar(_TAG + "str", data, style="|" if "\n" in data else None)

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


_Dumper.add_representer(str, _Dumper.represent_str)
for _name, (_pattern, _) in _SCALARS.items():
    for _resolver in (_Composer, _Dumper):
        _resolver.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), None)


def write_yaml(value: Any, flow: bool = False) -> str:
    """`flow` writes it on one line, in braces and brackets."""
    text = yaml.dump(
        value,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=flow,
        width=MAX_YAML_BYTES if flow else 100,
    )
    return text.strip() if flow else text


def read_yaml(source: str | bytes, what: str = "The project file") -> Any:
    """Clean JSON values. Empty text is None."""
    if len(source) > MAX_YAML_BYTES:
        raise TooLarge(f"{what} is larger than 1 MB.")
    try:
        root = yaml.compose(source, _Composer)
        return clean_json(_Builder().value(root, ())) if root else None
    except Refused as refusal:
        raise type(refusal)(f"{what} {refusal.message}") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        hint = next((f" {hint}" for clue, hint in _HINTS.items() if clue in problem), "")
        if mark and (paste := _PASTED.search(mark.buffer or "")):
            hint = " Remove the ``` lines." if paste["fence"] else " Replace its no-break spaces with spaces."
        raise Refused(f"{what} is not valid YAML{place}: {problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0]
        raise Refused(f"{what} cannot be read: {cause}. Save it as plain UTF-8 text.") from None


class _Builder:
    def __init__(self) -> None:
        self.values = self.characters = 0

    def value(self, node: yaml.Node, path: tuple[str | int, ...], depth: int = 0) -> Any:
        self.values += 1
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            raise TooLarge("is too large once its aliases (*name) are filled in.")
        if depth > MAX_DEPTH:
            raise Refused(_TOO_DEEP)
        kind = node.tag.removeprefix(_TAG)
        if isinstance(node, yaml.MappingNode) and kind == "map":
            return self._mapping(node, path, depth + 1)
        if isinstance(node, yaml.SequenceNode) and kind == "seq":
            return [self.value(child, (*path, index), depth + 1) for index, child in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            self.characters += len(node.value)
            if kind == "str":
                return node.value
            if kind in _SCALARS and re.fullmatch(_SCALARS[kind][0], node.value):
                return _SCALARS[kind][1](node.value)
        raise _mistake(node, path, f"the tag {node.tag.replace(_TAG, '!!')} is not supported; remove it.")

    def _mapping(self, node: yaml.MappingNode, path: tuple[str | int, ...], depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key, child in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _mistake(key, path, "put quotes round text that starts with { or [.")
            name = key.value
            self.characters += len(name)
            value = self.value(child, (*path, name), depth)
            if name == "<<" and key.style is None:
                for base in value if isinstance(value, list) else [value]:
                    if not isinstance(base, dict):
                        raise _mistake(key, path, "<< takes a mapping, or a list of mappings.")
                    inherited = base | inherited
            elif own.setdefault(name, value) is not value and own[name] != value:
                raise _mistake(
                    key, (*path, name), f"it is also set on line {lines[name]}; keep one of the two."
                )
            lines.setdefault(name, key.start_mark.line + 1)
        return inherited | own


def _mistake(node: yaml.Node, path: tuple[str | int, ...], fix: str) -> Refused:
    where = ", ".join(filter(None, [key_path(path), f"line {node.start_mark.line + 1}"]))
    return Refused(f"has a mistake. {where}: {fix}")
