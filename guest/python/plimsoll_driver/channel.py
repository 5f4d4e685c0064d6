"""The channel to the supervisor: a blocking socket that carries one JSON object on each line."""

import os
from collections.abc import Mapping
from json import dumps, loads
from os import read, write
from threading import Lock
from typing import NotRequired, TypedDict

from . import interrupts

_SUPERVISOR = 3
JUDGE = 4
_sending = Lock()

forked = False
"""Whether this process was forked by a cell. Such a process has no channel."""


class Job(TypedDict):
    id: int
    filename: str
    source: str
    maxDisplays: int
    maxDisplayBytes: int
    observation: NotRequired[list[str]]
    chore: NotRequired[str]


def keep_from_children() -> None:
    """Keeps the processes that a cell starts from writing to the supervisor."""
    os.set_inheritable(_SUPERVISOR, False)
    os.set_inheritable(JUDGE, False)
    os.register_at_fork(after_in_child=_close_in_child)


def _close_in_child() -> None:
    global forked
    if not forked:
        forked = True
        os.close(_SUPERVISOR)


def send(message: Mapping[str, object]) -> None:
    if forked:
        raise RuntimeError("a child process cannot display anything")
    unsent = memoryview(f"{dumps(message)}\n".encode())
    # An interrupt or another thread in the middle of a line would corrupt it.
    with interrupts.deferred(), _sending:
        while unsent:
            written = write(_SUPERVISOR, unsent)
            unsent = unsent[written:]


def receive() -> Job | None:
    """Blocks until the next job, or returns None once the supervisor is gone."""
    chunks = []
    while chunk := read(_SUPERVISOR, 64 << 10):
        chunks.append(chunk)
        # The supervisor sends one job at a time, so a job ends where a read ends.
        if chunk.endswith(b"\n"):
            job: Job = loads(b"".join(chunks))
            return job
    return None


def clip(text: str, limit: int) -> str:
    """Keeps the head and tail of a text that has more than `limit` bytes."""
    data = text.encode(errors="backslashreplace")
    if len(data) > limit:
        kept = limit // 2 - 32
        data = b"%b\n[... %d bytes omitted ...]\n%b" % (data[:kept], len(data) - 2 * kept, data[-kept:])
    return data.decode(errors="ignore")
