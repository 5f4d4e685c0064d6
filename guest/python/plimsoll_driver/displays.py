"""Rich output: the `display` builtin, a cell's final value, and matplotlib's figures."""

import re
import sys
from binascii import a2b_base64, b2a_base64
from io import BytesIO
from json import dumps
from typing import Any

from . import channel, imports

PLOTLY = "application/vnd.plotly.v1+json"

_MIME_TYPE = re.compile(r'(?=.{3,255}$)[\w!#$&^.+-]+/[\w!#$&^.+-]+( *; *[\w.+-]+=([\w.+-]+|"[^"\\]*"))*', re.ASCII)
_REGISTERED_TYPE = re.compile(r"(application|audio|font|image|message|model|multipart|text|video)/\S", re.IGNORECASE)
_OWN_TYPE = re.compile(r"[a-z-]{4,}/[a-z0-9]\S*")
_FIGURE_FORMATS = {"image/png": "png", "image/jpeg": "jpeg", "image/svg+xml": "svg", "application/pdf": "pdf"}
_BINARY_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
# Of the forms that a value has, the first of these is displayed.
_PREFERRED_TYPES = (PLOTLY, *_BINARY_TYPES, "image/svg+xml", "text/html", "text/markdown", "text/latex")
_RICH_FORMS = ("png", "jpeg", "svg", "pdf", "html", "markdown", "latex", "json", "mimebundle")
_RICH_METHODS = ("_ipython_display_", *(f"_repr_{form}_" for form in _RICH_FORMS))
_MAX_TEXT = 64 << 10

_job: channel.Job
_count = 0
_size = 0


def begin(job: channel.Job) -> None:
    """Starts a job's count of displays."""
    global _job, _count, _size
    _job = job
    _count = 0
    _size = 0


def display(*values: object, mime_type: str | None = None, **options: Any) -> object:
    """Returns rich output with the call: each value as a notebook would show it, or `display(data, mime_type)`."""
    if "data" in options:
        values = (options.pop("data"), *values)
    if options:
        imports.ipython_shell()
        from IPython.core.display_functions import display as display_with_options

        return display_with_options(*values, **options)
    match values:
        case (data, None):
            values = (data,)
        case (data, str(second)) if _is_type_of(data, second):
            values = (data,)
            mime_type = second
    for value in values:
        _display_value(value, mime_type)
    return None


def _is_type_of(data: object, second: str) -> bool:
    """Tells a MIME type from a second thing to display, such as "N/A" or "Revenue/Cost"."""
    if _is_bytes(data) or _REGISTERED_TYPE.match(second):
        return True
    return isinstance(data, str | dict | list) and _OWN_TYPE.fullmatch(second) is not None


def display_result(value: object, printed: str) -> None:
    """Displays a cell's final value, if its printed form does not show it."""
    only_names_it = _is_placeholder(printed) and _is_rich(value)
    if only_names_it or _is_figure(value) or _is_plotly_figure(value):
        _display_value(value, None)


def _display_value(value: Any, mime_type: str | None) -> None:
    if _is_bytes(value):
        if mime_type is None:
            raise TypeError('display(bytes, mime_type) needs a type, such as "image/png"')
        _send(mime_type, bytes(value))
    elif isinstance(value, str):
        _send(mime_type or "text/plain", value)
    elif _is_figure(value):
        _display_figure(value, mime_type or "image/png")
    elif _is_plotly_figure(value) and mime_type in (None, PLOTLY, "application/json"):
        _send(mime_type or PLOTLY, value.to_json())
    elif not (_is_rich(value) and _display_rich(value, mime_type)):
        _display_plain(value, mime_type)


def _display_rich(value: object, mime_type: str | None) -> bool:
    """Has IPython format a value. Returns False if the value has no form of the type that was asked for."""
    bundle, _ = imports.ipython_shell().display_formatter.format(value)
    if mime_type and mime_type not in bundle:
        return False
    display_bundle(bundle, mime_type)
    return True


def _display_plain(value: object, mime_type: str | None) -> None:
    try:
        text = dumps(value, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError):
        if mime_type not in (None, "text/plain"):
            raise
        _send("text/plain", repr(value))
    else:
        _send(mime_type or "application/json", text)


def display_bundle(bundle: dict[str, Any], mime_type: str | None = None) -> None:
    """Displays one of a value's forms, which IPython gives by MIME type. Its plain text goes along, for a model."""
    if not bundle:
        return
    others = sorted(bundle, key=lambda each: each == "text/plain")
    mime_type = mime_type or next(each for each in (*_PREFERRED_TYPES, *others) if each in bundle)
    content = bundle[mime_type]
    if isinstance(content, str) and mime_type in _BINARY_TYPES:
        content = a2b_base64(content)
    elif not isinstance(content, str | bytes):
        content = dumps(content)
    text = bundle.get("text/plain", "")
    _send(mime_type, content, "" if mime_type == "text/plain" or _is_placeholder(text) else text)


def _send(mime_type: str, content: str | bytes, text: str = "") -> None:
    global _count, _size
    if isinstance(content, str):
        content = content.encode(errors="replace")
    text = channel.clip(text, _MAX_TEXT)
    size = len(content) + len(text.encode())
    if not _MIME_TYPE.fullmatch(mime_type):
        raise ValueError(f'{mime_type[:60]!r} is not a MIME type such as "image/png"')
    if _count >= _job["maxDisplays"]:
        raise ValueError(f"a call may have at most {_job['maxDisplays']} displays")
    if _size + size > _job["maxDisplayBytes"]:
        raise ValueError(f"a call's displays may have at most {_job['maxDisplayBytes']} bytes")
    _count += 1
    _size += size
    encoded = b2a_base64(content, newline=False).decode()
    channel.send({"type": "display", "id": _job["id"], "mimeType": mime_type, "data": encoded, "text": text})


def _is_bytes(value: object) -> bool:
    return isinstance(value, bytes | bytearray | memoryview)


def _is_rich(value: object) -> bool:
    return any(hasattr(type(value), method) for method in _RICH_METHODS)


def _is_placeholder(printed: str) -> bool:
    """Tells whether a repr only names its object, as `<IPython.core.display.HTML object>` does."""
    return printed.startswith("<") and printed.endswith(">")


def _is_instance(value: object, module: str, name: str) -> bool:
    """Tells whether a value is of a library's class, without importing the library."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_figure(value: object) -> bool:
    return _is_instance(value, "matplotlib.figure", "Figure")


def _is_plotly_figure(value: object) -> bool:
    return _is_instance(value, "plotly.basedatatypes", "BaseFigure")


def _display_figure(figure: Any, mime_type: str) -> None:
    if mime_type not in _FIGURE_FORMATS:
        raise ValueError(f"a figure can be displayed as {', '.join(_FIGURE_FORMATS)}")
    # The figure is closed, so that it is not displayed again when the cell ends.
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close(figure)
    image = BytesIO()
    figure.savefig(image, format=_FIGURE_FORMATS[mime_type], bbox_inches="tight")
    _send(mime_type, image.getvalue())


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
