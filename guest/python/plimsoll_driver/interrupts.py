"""Turns SIGINT into KeyboardInterrupt, but only while a cell runs."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread

allowed = False
"""Whether a cell is running. The driver assigns it directly, since a function call could itself be interrupted."""
received = False
"""Whether the current cell has been interrupted."""
_deferring = False


def _handle(_number: int, _frame: object) -> None:
    global received
    if allowed:
        received = True
        if not _deferring:
            raise KeyboardInterrupt


def reset() -> None:
    """Prepares for a cell, even if the last one installed its own handler for SIGINT."""
    global received
    received = False
    if signal.getsignal(signal.SIGINT) is not _handle:
        signal.signal(signal.SIGINT, _handle)


@contextmanager
def deferred() -> Iterator[None]:
    """Holds an interrupt back until the block has ended."""
    global _deferring
    if current_thread() is not main_thread():
        yield
        return
    before = received
    _deferring = True
    try:
        yield
    finally:
        _deferring = False
    if received and not before:
        raise KeyboardInterrupt
