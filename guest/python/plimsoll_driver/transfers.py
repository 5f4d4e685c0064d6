"""Uploads files, and saves an answer as one. A file can be far larger than a message, so it goes in pieces."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO
from itertools import count
from typing import Any, BinaryIO

from .plain import plain, to_json

type Files = Mapping[str, object] | list[tuple[str, object]] | None
type Destination = str | os.PathLike[str] | None
# Sends a message to the broker, and returns its answer's header and body.
type Exchange = Callable[[bytes], tuple[dict[str, Any], bytes]]

_PIECE_BYTES = 1 << 20
# How much of the files' content can go with the request itself.
_INLINE_BYTES = 128 << 10


class Transfers:
    """The files that the broker holds for one API call."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._held: list[int] = []

    def close(self) -> None:
        for file in self._held:
            with suppress(Exception):  # The broker lets go of it anyway, when the cell ends.
                self._step(op="close", file=file)

    def _step(self, content: bytes = b"", **step: object) -> tuple[dict[str, Any], bytes]:
        return self._exchange(b"%b\n%b" % (to_json({"transfer": step}).encode(), content))

    def stage(self, fields: object, files: Files) -> tuple[list[dict[str, object]], bytes]:
        """Sends the large files ahead, and returns the request's parts and the content of the others."""
        parts: list[dict[str, object]] = []
        inline = bytearray()
        for name, value in _each("the body", plain(fields)):
            content = (value if isinstance(value, str) else to_json(value)).encode()
            content_type = "application/json" if isinstance(value, dict | list) else ""
            parts.append({"name": name, "type": content_type, "size": len(content)})
            inline += content
        for name, value in _each("files", files):
            with ExitStack() as opened:
                filename, source, content_type = _open(name, value, opened)
                part: dict[str, object] = {"name": name, "filename": filename, "type": content_type}
                piece = _read(source)
                if piece and len(inline) + len(piece) > _INLINE_BYTES:
                    parts.append(part | {"file": self._send(piece, source)})
                else:
                    parts.append(part | {"size": len(piece)})
                    inline += piece
        return parts, bytes(inline)

    def _send(self, piece: bytes, rest: BinaryIO) -> int:
        """Gives the broker a file, and returns its ID."""
        header, _ = self._step(piece, op="write", file=0)
        file: int = header["file"]["id"]
        self._held.append(file)
        while piece := _read(rest):
            self._step(piece, op="write", file=file)
        return file

    def save(self, file: dict[str, Any], start: bytes, destination: str) -> None:
        """Writes an answer beside its destination, and then renames it, so that a failure leaves what was there."""
        if file["id"]:
            self._held.append(file["id"])
        with _partial(destination) as out:
            out.write(start)
            while out.tell() < file["size"]:
                out.write(self._step(op="read", file=file["id"], offset=out.tell())[1])
            out.close()
            os.replace(out.name, destination)


def check_destination(path: str | os.PathLike[str]) -> str:
    """Raises unless a file can be written there. That is better known before a call that changes something."""
    destination = os.path.abspath(path)
    if os.path.isdir(destination) or os.fspath(path).endswith("/"):
        raise IsADirectoryError(f"save_to names a folder: {path}")
    os.makedirs(os.path.dirname(destination), exist_ok=True)
    with _partial(destination) as out:
        os.unlink(out.name)
    return destination


@contextmanager
def _partial(destination: str) -> Iterator[BinaryIO]:
    """Opens a new file beside the destination, and removes it if the block fails."""
    for number in count():
        with suppress(FileExistsError):
            out = open(f"{destination}.part{number or ''}", "xb")  # noqa: SIM115
            break
    try:
        with out:
            yield out
    except BaseException:
        os.unlink(out.name)
        raise


def _each(what: str, entries: Any) -> Iterator[tuple[str, Any]]:
    """Yields each name with each of its values. As in a query, a list repeats its name, and None is left out."""
    pairs = entries.items() if isinstance(entries, Mapping) else entries or []
    if isinstance(entries, str) or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise TypeError(f"in an upload, {what} must be a dict, with a key for each field's name")
    for name, values in pairs:
        for value in values if isinstance(values, list) else [values]:
            if value is not None:
                yield str(name), value


def _open(name: str, file: Any, opened: ExitStack) -> tuple[str, BinaryIO, str]:
    """Returns a file's name, content and type. It takes a path, and what the requests package takes."""
    if isinstance(file, str | os.PathLike):
        return os.path.basename(file), opened.enter_context(open(file, "rb")), ""
    if isinstance(file, tuple) and len(file) in (2, 3):
        filename, content, content_type = (*file, "")[:3]
        _, source, _ = _open(name, content.encode() if isinstance(content, str) else content, opened)
        return filename or "", source, content_type or ""
    if isinstance(file, bytes | bytearray | memoryview):
        return name, BytesIO(file), ""
    if hasattr(file, "read"):
        path = getattr(file, "name", None)
        return os.path.basename(path) if isinstance(path, str) else name, file, ""
    raise TypeError(f'the file "{name}" must be a path, bytes, an open file, or (filename, content, type)')


def _read(source: Any) -> bytes:
    """Returns the next piece, which is short only at the end. A file that is open as text gives UTF-8."""
    piece = b""
    while len(piece) < _PIECE_BYTES and (more := source.read(_PIECE_BYTES - len(piece))):
        piece += more.encode() if isinstance(more, str) else more
    return piece
