"""The `host` client, with which a cell calls its granted API routes, and `HostError`."""

import builtins
from json import loads

from . import broker, messages
from .messages import Headers, Query

_QUOTED_LENGTH = 500


class HostError(Exception):
    """A status outside 200-299, or a refusal, whose status is 0."""

    __module__ = "builtins"

    def __init__(
        self,
        message: str,
        code: str = "status",
        status: int = 0,
        headers: dict[str, str] | None = None,
        body: object = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
        self.headers = headers or {}
        self.body = body


class Fields(dict[str, object]):
    """A dict whose keys are attributes too, so that code reads as it does in JavaScript."""

    def __getattr__(self, name: str) -> object:
        if name not in self:
            raise AttributeError(f"no {name!r} here, only: {', '.join(self)}")
        return self[name]


class Links(Fields):
    """As an attribute, a relation that is absent is None."""

    def __getattr__(self, name: str) -> object:
        return super().__getattr__(name) if name.startswith("_") else self.get(name)


class Host:
    """Calls the routes that were granted. It is safe to use from many threads."""

    def __init__(self, grant: str | None = None) -> None:
        self._grant = grant

    def use(self, grant: str) -> "Host":
        """Returns a client that is tied to one grant."""
        return Host(str(grant))

    def get(self, path: str, *, query: Query = None, headers: Headers = None) -> object:
        return self._body("GET", path, None, query, headers)

    def post(self, path: str, body: object = None, *, query: Query = None, headers: Headers = None) -> object:
        return self._body("POST", path, body, query, headers)

    def put(self, path: str, body: object = None, *, query: Query = None, headers: Headers = None) -> object:
        return self._body("PUT", path, body, query, headers)

    def patch(self, path: str, body: object = None, *, query: Query = None, headers: Headers = None) -> object:
        return self._body("PATCH", path, body, query, headers)

    def delete(self, path: str, *, body: object = None, query: Query = None, headers: Headers = None) -> object:
        return self._body("DELETE", path, body, query, headers)

    def request(
        self, method: str, path: str, body: object = None, *, query: Query = None, headers: Headers = None
    ) -> Fields:
        """Returns status, ok, headers, body and links, whatever the status."""
        status, fields, content = self._call(method.upper(), messages.encode_path(path, query), body, headers)
        return Fields(
            status=status,
            ok=200 <= status <= 299,
            headers=fields,
            body=messages.parse_body(content, fields.get("content-type")),
            links=Links(messages.parse_links(fields.get("link", ""))),
        )

    def _body(self, method: str, path: str, body: object, query: Query, headers: Headers) -> object:
        """Returns the parsed body, or raises HostError for a status outside 200-299."""
        path = messages.encode_path(path, query)
        status, fields, content = self._call(method, path, body, headers)
        parsed = messages.parse_body(content, fields.get("content-type"))
        if 200 <= status <= 299:
            return parsed
        start = content[:_QUOTED_LENGTH].decode(errors="replace").strip()
        message = f"{method} {path} gave {status}"
        if start:
            message += f": {start}"
        raise HostError(message, "status", status, fields, parsed)

    def _call(self, method: str, path: str, body: object, headers: Headers) -> tuple[int, dict[str, str], bytes]:
        """Returns the status, headers and body, or raises HostError if the broker refused the call."""
        try:
            answer = broker.exchange(messages.encode(self._grant, method, path, headers, body))
        except ConnectionError:
            raise HostError(f"{method} {path}: the connection to the broker ended", "ended") from None
        line, _, content = bytes(answer).partition(b"\n")
        header = loads(line)
        if error := header.get("error"):
            raise HostError(f"{method} {path}: {error['message']}", error["code"])
        return header["status"], header.get("headers") or {}, content


def install() -> None:
    vars(builtins).update(host=Host(), HostError=HostError)
