"""The `tools` object, with which a cell calls the application's tools, and `ToolError`."""

import builtins
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from json import loads

from . import broker
from .plain import to_json

_NO_INPUT = object()


class ToolError(Exception):
    """Its code is "tool" if the tool failed, "denied" if it was not approved, or else the daemon's reason."""

    __module__ = "builtins"

    def __init__(self, message: str, code: str = "tool") -> None:
        super().__init__(message)
        self.code = code


class Tools:
    """Call one as tools.name(key=value). The daemon knows which tools a cell has, so here every name is one."""

    def __getattr__(self, name: str) -> Callable[..., object]:
        # Python and IPython look up names like these on any object, and would call them.
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Callable[..., object]:
        if not isinstance(name, str):
            raise TypeError("the tools cannot be listed or counted here: call one by its name")
        return partial(_call, name)


def _call(tool: str, whole: object = _NO_INPUT, /, **fields: object) -> object:
    if whole is not _NO_INPUT and fields:
        raise TypeError(f"tools.{tool} takes keywords, or one dict, and not both")
    message = f"{to_json({'tool': tool})}\n{to_json(fields if whole is _NO_INPUT else whole)}"
    # What the cell has printed so far belongs in the result that pauses it.
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    try:
        line, _, output = bytes(broker.exchange(message.encode())).partition(b"\n")
    except ConnectionError:
        raise ToolError(f"tools.{tool}: the cell has ended", "ended") from None
    if error := loads(line).get("error"):
        raise ToolError(f"tools.{tool}: {error['message']}", error["code"])
    return loads(output)


def install() -> None:
    vars(builtins).update(tools=Tools(), ToolError=ToolError)
