"""Turns SIGINT into KeyboardInterrupt, but only while a cell runs."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread
from types import FrameType

allowed = False
"""Whether a cell is running. The driver assigns it directly, since a function call could itself be interrupted."""
received = False
"""Whether the current cell has been interrupted."""
_deferring = False


def _handle(_number: int, frame: FrameType | None) -> None:
    global received
    if allowed:
        received = True
        # The supervisor repeats an interrupt. If an import outlasts its patience, it replaces the interpreter.
        if not _deferring and not _is_importing_library(frame):
            raise KeyboardInterrupt


def _is_importing_library(frame: FrameType | None) -> bool:
    """Tells whether an installed module is half loaded. Many of them could never be imported again."""
    while frame:
        if frame.f_code.co_name == "_load_unlocked" and frame.f_code.co_filename.startswith("<frozen importlib"):
            origin = frame.f_locals["spec"].origin or ""
            if origin.startswith(sys.prefix):
                return True
        frame = frame.f_back
    return False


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
