"""One text as safe HTML: Markdown, a JSON tree, or the characters as they are."""

import html
import json
import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MARKDOWN = re.compile(r"[*`|]|\]\(|~~|^ {0,3}(?:#{1,6} |[-+>] |\d{1,3}[.)] |---)", re.MULTILINE)
_STRUCTURED = re.compile(r"\s*[\[{]")
# Browsers skip the layout of chunks that are off screen, which keeps megabytes quick to open.
_CHUNK = 8_000
_DEEPEST = 30
_MOST_INDENTATION = 60_000_000
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_OPEN_DEPTH = 5
_OPEN_MEMBERS = 30
_DASH = '<b class="tv-dash"></b>'
_ONE_LINE = 70
_MOST_ON_ONE_LINE = 12
_CACHED_LENGTH = 20_000


class _Number(str):
    """A number as it was written, so that every digit survives."""


class _Object(list[tuple[str, Any]]):
    """An object's members, repeated keys included."""


def escape(text: str, *, quote: bool = True) -> str:
    # An HTML parser folds a literal CR into LF, which would shift the offsets of spans.
    return html.escape(text, quote).replace("\r", "&#13;")


def verbatim(text: str) -> str:
    """Markup whose text content is exactly `text`."""
    if len(text) <= _CHUNK:
        return escape(text, quote=False)
    chunks, start = [], 0
    while start < len(text):
        limit = start + _CHUNK
        end = (
            limit
            if limit >= len(text)
            else (
                text.rfind("\n", start + _CHUNK // 2, limit) + 1
                or text.rfind(" ", start + _CHUNK // 2, limit) + 1
                or limit
            )
        )
        chunks.append(f'<span class="tv-chunk">{escape(text[start:end], quote=False)}</span>')
        start = end
    return "".join(chunks)


def has_markdown(text: str) -> bool:
    return _MARKDOWN.search(text) is not None


def looks_structured(text: str) -> bool:
    return _STRUCTURED.match(text) is not None


def markdown(text: str) -> str:
    """Markup in the text stays text, and images stay links, so nothing is fetched or run."""
    # A project's traces mostly share one long system prompt.
    return _remembered(text) if len(text) <= _CACHED_LENGTH else _parser().render(text)


@lru_cache(maxsize=64)
def _remembered(text: str) -> str:
    return _parser().render(text)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default", {"breaks": True, "maxNesting": 100})
    # Each of these rules would hide or rewrite some of what was said.
    parser.disable(["image", "reference", "entity", "code", "lheading"])

    def open_tag(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
        token = tokens[index]
        if token.type == "link_open":
            token.attrs.update(target="_blank", rel="noopener noreferrer nofollow", title=token.attrs["href"])
        else:
            # Table alignment comes as a style attribute, which the Content-Security-Policy forbids.
            token.attrs.pop("style", None)
            token.attrs["dir"] = "auto"
        return str(renderer.renderToken(tokens, index, options, env))

    for name in ("link", "paragraph", "heading", "bullet_list", "ordered_list", "th", "td"):
        parser.add_render_rule(f"{name}_open", open_tag)
    return parser


def indented_json(text: str) -> str | None:
    """None when the text is not JSON, or is nested so deeply that its indentation would dwarf it."""
    if len(text) * _depth(text) > _MOST_INDENTATION:
        return None
    try:
        return msgspec.json.format(text)
    except (msgspec.DecodeError, RecursionError):
        return None


def _depth(text: str) -> int:
    unescaped = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    outside_strings = unescaped.translate(bytes.maketrans(b"{}", b"[]"), _NOT_STRUCTURE).split(b'"')[::2]
    brackets = b"".join(outside_strings)
    for depth in range(_DEEPEST):
        if not brackets:
            return depth
        brackets = brackets.replace(b"[]", b"")
    return _MOST_INDENTATION


def json_tree(text: str) -> str | None:
    """Foldable markup for a JSON object or array, or None when the text is not one."""
    try:
        value = json.loads(
            text, parse_int=_Number, parse_float=_Number, parse_constant=_Number, object_pairs_hook=_Object
        )
        tree = _members(value, 0) if value else escape(text)
    except (ValueError, RecursionError):
        return None
    # An escape in the text may decode to half of a surrogate pair, which cannot be sent.
    return tree.encode(errors="replace").decode()


def _members(value: list[Any], depth: int) -> str:
    pairs = (
        [(_key(key), child) for key, child in value]
        if isinstance(value, _Object)
        else [(_DASH, child) for child in value]
    )
    shown = "".join(_node(prefix, child, depth) for prefix, child in pairs[:_OPEN_MEMBERS])
    if rest := pairs[_OPEN_MEMBERS:]:
        folded = "".join(_node(prefix, child, depth) for prefix, child in rest)
        return f"{shown}<details><summary><small>{len(rest):,} more</small></summary>{folded}</details>"
    return shown


def _node(prefix: str, value: Any, depth: int) -> str:
    if not isinstance(value, list):
        return f"<div>{prefix}{_scalar(value)}</div>"
    is_object = isinstance(value, _Object)
    if not value:
        return f"<div>{prefix}{'{}' if is_object else '[]'}</div>"
    if (line := _one_line(value)) is not None:
        return f"<div>{prefix}{line}</div>"
    size = f"{{{len(value)}}}" if is_object else f"[{len(value)}]"
    state = " open" if depth < _OPEN_DEPTH else ""
    members = _members(value, depth + 1)
    return f"<details{state}><summary>{prefix}<small>{size}</small></summary>{members}</details>"


def _one_line(value: list[Any]) -> str | None:
    if len(value) > _MOST_ON_ONE_LINE:
        return None
    members = value if isinstance(value, _Object) else [("", child) for child in value]
    if any(isinstance(child, list) for _, child in members):
        return None
    if sum(len(key) + len(str(child)) for key, child in members) > _ONE_LINE:
        return None
    if isinstance(value, _Object):
        return f"{{{', '.join(_key(key) + _scalar(child) for key, child in value)}}}"
    return f"[{', '.join(map(_scalar, value))}]"


def _key(key: str) -> str:
    return f"<b>{html.escape(key)}</b>: "


def _scalar(value: Any) -> str:
    if type(value) is str:
        return f'<q dir="auto">{html.escape(value)}</q>'
    return f"<i>{value if isinstance(value, _Number) else json.dumps(value)}</i>"
