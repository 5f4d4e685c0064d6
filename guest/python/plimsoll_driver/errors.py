"""Words a cell's exceptions and warnings, without the driver's frames or the image's paths."""

import os
import re
import warnings
from traceback import StackSummary, TracebackException

from .channel import clip

_MAX_TEXT = 128 << 10
_DRIVER_DIR = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_ASYNCIO = f"{_STANDARD_LIBRARY}asyncio/"
_HIDDEN = (_DRIVER_DIR, "<frozen importlib", f"{_STANDARD_LIBRARY}site-packages/IPython/")
_LIBRARY_FOLDER = re.compile(f"{re.escape(_STANDARD_LIBRARY)}(site-packages/)?")


def describe(error: BaseException) -> dict[str, str]:
    report = TracebackException.from_exception(error)
    # A top-level await is reached through the event loop.
    while report.stack and report.stack[0].filename.startswith((_DRIVER_DIR, _ASYNCIO)):
        del report.stack[0]
    _hide_driver_frames(report)
    stack = "".join(report.format()).rstrip("\n")
    texts = {"name": type(error).__name__, "message": str(report), "stack": _shorten_paths(stack)}
    return {key: clip(text, _MAX_TEXT) for key, text in texts.items()}


def _hide_driver_frames(first: TracebackException) -> None:
    """Removes the driver's frames from an exception, and from all that are chained to it or grouped in it."""
    reports = [first]  # This list grows as it is walked.
    for report in reports:
        frames = [frame for frame in report.stack if not frame.filename.startswith(_HIDDEN)]
        report.stack = StackSummary.from_list(frames)
        linked = (report.__cause__, report.__context__, *(report.exceptions or ()))
        reports.extend(other for other in linked if other is not None)


def _shorten_paths(text: str) -> str:
    """Names a library's file from its package down, as pandas/core/frame.py."""
    return _LIBRARY_FOLDER.sub("", text)


def install_warnings() -> None:
    format_warning = warnings.formatwarning

    def format_for_cell(
        message: Warning | str, category: type[Warning], filename: str, lineno: int, line: str | None = None
    ) -> str:
        # A library blames its caller, which is the driver when that draws a figure.
        if filename.startswith(_DRIVER_DIR):
            return f"{category.__name__}: {message}\n"
        return _shorten_paths(format_warning(message, category, filename, lineno, line))

    warnings.formatwarning = format_for_cell
