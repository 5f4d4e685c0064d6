"""The `host` client, with which a cell calls its granted API routes, and `HostError`."""

import builtins
import os
from contextlib import closing
from functools import partial
from json import loads
from typing import Any, NamedTuple, TypedDict, Unpack

from . import broker, messages
from .messages import Headers, Query
from .transfers import Destination, Files, Transfers, check_destination

_QUOTED_LENGTH = 500
_REDIRECTS = (301, 302, 303, 307, 308)


class Options(TypedDict, total=False):
    query: Query
    headers: Headers
    files: Files
    save_to: Destination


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


class Answer(NamedTuple):
    path: str
    status: int
    headers: dict[str, str]
    content: bytes
    # The path, size and sha256 of the file, if the answer was saved as one.
    saved: Fields | None = None

    @property
    def ok(self) -> bool:
        return 200 <= self.status <= 299

    def body(self) -> object:
        return self.saved or messages.parse_body(self.content, self.headers.get("content-type"))

    def problem(self) -> str:
        """Returns what the message of a HostError quotes."""
        if self.status in _REDIRECTS and "location" not in self.headers:
            return "a redirect to an origin that the route's redirects do not list"
        return messages.decode_text(self.content[:_QUOTED_LENGTH], self.headers.get("content-type")).strip()


class Host:
    """Calls the routes that were granted. It is safe to use from many threads.

    Each method takes the keywords query, headers, files and save_to.
    """

    def __init__(self, grant: str | None = None) -> None:
        self._grant = grant

    def use(self, grant: str) -> "Host":
        """Returns a client that is tied to one grant."""
        return Host(str(grant))

    def get(self, path: str, **options: Unpack[Options]) -> object:
        return self._body("GET", path, None, options)

    def post(self, path: str, body: object = None, **options: Unpack[Options]) -> object:
        return self._body("POST", path, body, options)

    def put(self, path: str, body: object = None, **options: Unpack[Options]) -> object:
        return self._body("PUT", path, body, options)

    def patch(self, path: str, body: object = None, **options: Unpack[Options]) -> object:
        return self._body("PATCH", path, body, options)

    def delete(self, path: str, *, body: object = None, **options: Unpack[Options]) -> object:
        return self._body("DELETE", path, body, options)

    def request(self, method: str, path: str, body: object = None, **options: Unpack[Options]) -> Fields:
        """Returns status, ok, headers, body and links, whatever the status."""
        answer = self._call(method.upper(), path, body, options)
        return Fields(
            status=answer.status,
            ok=answer.ok,
            headers=answer.headers,
            body=answer.body(),
            links=Links(messages.parse_links(answer.headers.get("link", ""))),
        )

    def _body(self, method: str, path: str, body: object, options: Options) -> object:
        """Returns the parsed body, or raises HostError for a status outside 200-299."""
        answer = self._call(method, path, body, options)
        if answer.ok:
            return answer.body()
        message = f"{method} {answer.path} gave {answer.status}"
        if problem := answer.problem():
            message += f": {problem}"
        raise HostError(message, "status", answer.status, answer.headers, answer.body())

    def _call(self, method: str, path: str, body: object, options: Options) -> Answer:
        """Makes the call, or raises HostError if the broker refuses it."""
        # To ignore a mistaken `params` would turn a filtered DELETE into one of everything.
        for name in options.keys() - Options.__annotations__:
            raise TypeError(f"the keywords are {', '.join(Options.__annotations__)}, not {name}")
        path = messages.encode_path(path, options.get("query"))
        files = options.get("files")
        save_to = options.get("save_to")
        destination = None if save_to is None else check_destination(save_to)
        exchange = partial(_exchange, f"{method} {path}")
        with closing(Transfers(exchange)) as transfers:
            parts = None
            if files is not None:
                parts, body = transfers.stage(body, files)
            save = True if destination else None
            header, content = exchange(
                messages.encode(self._grant, method, path, options.get("headers"), body, save=save, parts=parts)
            )
            answer = Answer(path, header["status"], header.get("headers") or {}, content)
            file = header.get("file")
            if not (file and save_to and destination):
                return answer
            try:
                transfers.save(file, content, destination)
            except OSError as error:
                # Say that the call was made, or the code's author might think it safe to make again.
                problem = f"{error.strerror} (the call was made and gave {answer.status}, but its answer was not saved)"
                raise OSError(error.errno, problem, os.fspath(save_to)) from None
            return answer._replace(saved=Fields(path=os.fspath(save_to), size=file["size"], sha256=file["sha256"]))


def _exchange(call: str, message: bytes) -> tuple[dict[str, Any], bytes]:
    """Returns the header and the body of the broker's answer, or raises its refusal."""
    try:
        answer = broker.exchange(message)
    except ConnectionError:
        raise HostError(f"{call}: the connection to the broker ended", "ended") from None
    line, _, content = bytes(answer).partition(b"\n")
    header = loads(line)
    if error := header.get("error"):
        raise HostError(f"{call}: {error['message']}", error["code"])
    return header, content


def install() -> None:
    vars(builtins).update(host=Host(), HostError=HostError)
