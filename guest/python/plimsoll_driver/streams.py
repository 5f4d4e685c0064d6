"""Gives each cell whole standard streams, whatever an earlier cell did to them."""

import os
import sys
from contextlib import suppress
from io import BufferedWriter, FileIO, TextIOWrapper
from typing import Any


class _File(FileIO):
    """A descriptor that stays open."""

    def close(self) -> None:
        pass


class _Buffer(BufferedWriter):
    """A buffer that stays open, since a cell that wraps it closes it when the wrapper is collected."""

    def close(self) -> None:
        self.flush()

    def detach(self) -> Any:
        self.flush()
        return self.raw


class _Output(TextIOWrapper):
    """A stream that lasts, since a logging handler from an earlier cell may hold it."""

    mode = "w"

    def detach(self) -> Any:
        self.flush()
        return self.buffer


def _open_input() -> TextIOWrapper:
    return open(0, encoding="utf-8", closefd=False)


def _open_output(descriptor: int, name: str) -> _Output:
    raw = _File(descriptor, "w", closefd=False)
    raw.name = name
    return _Output(_Buffer(raw), encoding="utf-8", errors="backslashreplace", line_buffering=True)


_stdin = _open_input()
_stdout = _open_output(1, "<stdout>")
_stderr = _open_output(2, "<stderr>")
_originals = [os.dup(descriptor) for descriptor in range(3)]


def restore() -> None:
    global _stdin
    if _stdin.buffer is None or _stdin.closed:  # The buffer is None once it has been detached.
        _restore_descriptors()
        _stdin = _open_input()
    vars(sys).update(stdin=_stdin, stdout=_stdout, stderr=_stderr)
    vars(sys).update(__stdin__=_stdin, __stdout__=_stdout, __stderr__=_stderr)
    # This comes after a cell's own streams have been let go, since they close their descriptors as they go.
    _restore_descriptors()
    for stream in (_stdout, _stderr):
        vars(stream).clear()  # A cell may have replaced a method.
        if stream.encoding != "utf-8" or not stream.line_buffering:
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)


def _restore_descriptors() -> None:
    for descriptor, original in enumerate(_originals):
        # A cell may have closed every descriptor.
        with suppress(OSError):
            os.dup2(original, descriptor)


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, _stdout, _stderr):
        # A cell may have closed or replaced the stream.
        with suppress(Exception):
            stream.flush()
