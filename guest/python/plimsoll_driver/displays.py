"""Rich output: the `display` builtin, and matplotlib's figures."""

import re
import sys
from binascii import b2a_base64
from io import BytesIO
from json import dumps
from typing import Any

from . import channel

_MIME_TYPE = re.compile(r'(?=.{3,255}$)[\w!#$&^.+-]+/[\w!#$&^.+-]+( *; *[\w.+-]+=([\w.+-]+|"[^"\\]*"))*', re.ASCII)
_REPRESENTATIONS = {"image/png": "_repr_png_", "image/svg+xml": "_repr_svg_", "text/html": "_repr_html_"}
_FIGURE_FORMATS = {"image/png": "png", "image/jpeg": "jpeg", "image/svg+xml": "svg", "application/pdf": "pdf"}

_job: channel.Job
_count = 0
_size = 0


def begin(job: channel.Job) -> None:
    """Starts a job's count of displays."""
    global _job, _count, _size
    _job = job
    _count = 0
    _size = 0


def display(data: object, mime_type: str | None = None) -> None:
    """Returns rich output with the call: bytes, text, a JSON value, a figure, or an object with a rich repr."""
    global _count, _size
    content, mime_type = _render(data, mime_type)
    if not _MIME_TYPE.fullmatch(mime_type):
        raise ValueError(f'{mime_type[:60]!r} is not a MIME type such as "image/png"')
    if _count >= _job["maxDisplays"]:
        raise ValueError(f"a call may have at most {_job['maxDisplays']} displays")
    if _size + len(content) > _job["maxDisplayBytes"]:
        raise ValueError(f"a call's displays may have at most {_job['maxDisplayBytes']} bytes")
    _count += 1
    _size += len(content)
    encoded = b2a_base64(content, newline=False).decode()
    channel.send({"type": "display", "id": _job["id"], "mimeType": mime_type, "data": encoded})


def _render(data: object, mime_type: str | None) -> tuple[bytes, str]:
    """Returns a value's bytes and their MIME type."""
    if isinstance(data, bytes | bytearray | memoryview):
        if mime_type is None:
            raise TypeError('display(bytes, mime_type) needs a type, such as "image/png"')
        return bytes(data), mime_type
    if isinstance(data, str):
        return data.encode(errors="replace"), mime_type or "text/plain"
    if is_figure(data):
        return _render_figure(data, mime_type or "image/png")
    for kind, method in _REPRESENTATIONS.items():
        if mime_type not in (None, kind) or not hasattr(type(data), method):
            continue
        if content := getattr(data, method)():
            # A tuple also holds metadata.
            return _render(content[0] if isinstance(content, tuple) else content, kind)
    try:
        return dumps(data, allow_nan=False, separators=(",", ":")).encode(), mime_type or "application/json"
    except (TypeError, ValueError):
        if mime_type is not None:
            raise
        return _render(repr(data), None)


def _render_figure(figure: Any, mime_type: str) -> tuple[bytes, str]:  # noqa: ANN401 - matplotlib is not imported
    if mime_type not in _FIGURE_FORMATS:
        raise ValueError(f"a figure can be displayed as {', '.join(_FIGURE_FORMATS)}")
    # The figure is closed, so that it is not displayed again when the cell ends.
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close(figure)
    image = BytesIO()
    figure.savefig(image, format=_FIGURE_FORMATS[mime_type], bbox_inches="tight")
    return image.getvalue(), mime_type


def is_figure(value: object) -> bool:
    """Tells whether a value is a matplotlib figure, without importing matplotlib."""
    figure_class = getattr(sys.modules.get("matplotlib.figure"), "Figure", ())
    return isinstance(value, figure_class)


def show_figures() -> None:
    """Displays and closes the open figures, but for those with nothing on them."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        for number in pyplot.get_fignums():
            figure = pyplot.figure(number)
            if len(figure.get_children()) > 1:  # The first is the background.
                display(figure)
        close_figures()


def close_figures() -> None:
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
