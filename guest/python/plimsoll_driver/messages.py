"""Encodes a cell's API requests for the broker, and parses the answers."""

import re
from collections.abc import Iterable, Mapping
from json import loads
from urllib.parse import quote

from .plain import plain, to_json

type Query = str | Mapping[str, object] | Iterable[tuple[str, object]] | None
type Headers = Mapping[str, object] | None

# This matches what must be percent-encoded in a path. That includes "#": dropping what follows it, as a
# browser does, would name another resource.
_UNSAFE = re.compile(r"(?:[^!$-;=?-\]_a-z|~]|%(?![0-9a-fA-F]{2}))+")
_JSON_TYPE = re.compile(r"(?i)^[^;]*[/+]json\s*(;|$)")
_TEXT_TYPE = re.compile(
    r"(?i)^text/|^[^;]*[/+](xml|yaml|javascript|x-ndjson|jsonl|x-www-form-urlencoded)\s*(;|$)|charset="
)
_CHARSET = re.compile(r'(?i);\s*charset\s*=\s*"?([^\s";,]+)')
_LINK = re.compile(r'<([^>]*)>((?:[^,"]|"[^"]*")*)')
_RELATIONS = re.compile(r'(?i);\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]+))')


def _query_text(name: object, value: object) -> str:
    """Returns a value as it is written in a query."""
    if type(value).__name__ == "Decimal":
        return str(value)
    try:
        converted = plain(value)
    except (TypeError, ValueError):
        return str(value)  # It has no JSON form, as a path has none.
    if converted is None:
        # To leave it out would turn a filtered DELETE into one of everything.
        raise ValueError(f'the query parameter "{name}" is {value}: give a value, or None to leave it out')
    return to_json(converted) if isinstance(converted, bool) else str(converted)


def _escape(text: str) -> str:
    return quote(text, safe="!'()*")


def encode_path(path: str, query: Query) -> str:
    if not isinstance(path, str):
        raise TypeError(f'a path is a string such as "/orders", not {type(path).__name__}')
    search = query.removeprefix("?") if isinstance(query, str) else _encode_query(() if query is None else query)
    if search:
        path += ("&" if "?" in path else "?") + search
    return _UNSAFE.sub(lambda raw: _escape(raw[0]), path)


def _encode_query(query: Mapping[str, object] | Iterable[tuple[str, object]]) -> str:
    fields = []
    pairs = query.items() if hasattr(query, "items") else query
    for name, values in pairs:
        for value in _as_several(values):
            if isinstance(value, Mapping | bytes):
                raise TypeError(f'the query parameter "{name}" must be a string, a number or a list of them')
            if value is not None:
                fields.append(f"{_escape(str(name))}={_escape(_query_text(name, value))}")
    return "&".join(fields)


def _as_several(values: object) -> Iterable[object]:
    """Returns a query parameter's values. A string, bytes or a mapping counts as one."""
    if isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping):
        return values
    return [values]


def encode(grant: str | None, method: str, path: str, headers: Headers, body: object, **more: object) -> bytes:
    """Returns a request message: a line of JSON, which also has `more`, and then the body."""
    fields = {str(name).lower(): str(value) for name, value in (headers or {}).items() if value is not None}
    content = b""
    if body is not None:
        content, content_type = _encode_body(body)
        fields.setdefault("content-type", content_type)
    header = {"grant": grant, "method": method, "path": path, "headers": fields or None, **more}
    present = {key: value for key, value in header.items() if value is not None}
    return b"%b\n%b" % (to_json(present).encode(), content)


def _encode_body(body: object) -> tuple[bytes, str]:
    if isinstance(body, str):
        return body.encode(), "text/plain;charset=UTF-8"
    if isinstance(body, bytes | bytearray | memoryview):
        return bytes(body), "application/octet-stream"
    return to_json(body).encode(), "application/json"


def decode_text(content: bytes, content_type: str | None) -> str:
    """Decodes by the declared character set. As in a browser, an unknown name counts as no declaration."""
    declared = _CHARSET.search(content_type or "")
    try:
        text = content.decode(declared[1] if declared else "utf-8", "replace")
    except (LookupError, UnicodeError):
        text = content.decode("utf-8", "replace")
    return text.removeprefix("\ufeff")


def parse_body(content: bytes, content_type: str | None) -> object:
    """Returns JSON as a value, text as a string, anything else as bytes, and an empty body as None."""
    if not content:
        return None
    if not content_type:
        try:
            return content.decode()
        except UnicodeDecodeError:
            return content
    is_json = _JSON_TYPE.search(content_type)
    if not is_json and not _TEXT_TYPE.search(content_type):
        return content
    text = decode_text(content, content_type)
    try:
        return loads(text) if is_json else text
    except ValueError:
        return text  # A gateway's error page often has the API's type.


def parse_links(header: str) -> dict[str, str]:
    """Returns the first target of each relation in a Link header."""
    links: dict[str, str] = {}
    for target, parameters in _LINK.findall(header):
        if found := _RELATIONS.search(parameters):
            for relation in (found[1] or found[2] or "").lower().split():
                links.setdefault(relation, target)
    return links
