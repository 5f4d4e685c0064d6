"""Answers a trial's judge with the `control` function that a cell has defined.

internal/trial/runner/controller.go describes the messages.
"""

from os import read, write
from struct import Struct, pack

from . import errors
from .channel import JUDGE

_MAX_NUMBERS = 256
_MAX_PROBLEM = 2000


class Observation(dict[str, float]):
    """A dict whose keys are attributes too."""


def serve(names: list[str], scope: dict[str, object]) -> None:
    """Plays one episode, and tells the judge what ended it."""
    try:
        problem = _play(names, scope.get("control"))
    except SystemExit:
        raise
    except BaseException as error:
        problem = "it threw {name}: {message}".format_map(errors.describe(error))
    write(JUDGE, pack("<d", -1) + problem.encode(errors="backslashreplace")[:_MAX_PROBLEM])


def _play(names: list[str], control: object) -> str:
    """Answers observations until the judge hangs up or the controller fails, and returns the problem."""
    if not callable(control):
        return "it defines no function named control"
    layout = Struct(f"<{len(names)}d")
    tick = 0
    write(JUDGE, pack("<d", tick))  # Tick 0, with no action, says that the controller is ready.
    while message := read(JUDGE, layout.size):
        observation = Observation(zip(names, layout.unpack(message), strict=True))
        observation.__dict__ = observation
        answer = control(observation)
        numbers = _numbers_of(answer)
        if numbers is None:
            return f"it answered with {answer!r}, not a number or a list of numbers"
        tick += 1
        write(JUDGE, pack(f"<{1 + len(numbers)}d", tick, *numbers))
    return "its line to the judge was closed"


def _numbers_of(answer: object) -> list[object] | None:
    answer = _plain(answer)
    items = [_plain(item) for item in answer] if isinstance(answer, list | tuple) else [answer]
    numeric = all(isinstance(item, int | float) and not isinstance(item, bool) for item in items)
    return items if numeric and len(items) <= _MAX_NUMBERS else None


def _plain(value: object) -> object:
    """Turns numpy's scalars and arrays into Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value
