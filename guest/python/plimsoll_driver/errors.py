"""Turns a cell's exception into the name, message and stack of its result."""

import os
from traceback import StackSummary, TracebackException

from .channel import clip

_MAX_TEXT = 128 << 10
_DRIVER_DIR = os.path.dirname(os.path.dirname(__file__)) + os.sep
_ASYNCIO = os.path.join(os.path.dirname(os.__file__), "asyncio", "")


def describe(error: BaseException) -> dict[str, str]:
    report = TracebackException.from_exception(error)
    # A top-level await is reached through the event loop.
    while report.stack and report.stack[0].filename.startswith((_DRIVER_DIR, _ASYNCIO)):
        del report.stack[0]
    _hide_driver_frames(report)
    texts = {"name": type(error).__name__, "message": str(report), "stack": "".join(report.format()).rstrip("\n")}
    return {key: clip(text, _MAX_TEXT) for key, text in texts.items()}


def _hide_driver_frames(first: TracebackException) -> None:
    """Removes the driver's frames from an exception, and from all that are chained to it or grouped in it."""
    reports = [first]  # This list grows as it is walked.
    for report in reports:
        frames = [frame for frame in report.stack if not frame.filename.startswith(_DRIVER_DIR)]
        report.stack = StackSummary.from_list(frames)
        linked = (report.__cause__, report.__context__, *(report.exceptions or ()))
        reports.extend(other for other in linked if other is not None)
