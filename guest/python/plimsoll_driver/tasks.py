"""The event loop of top-level `await`. All cells share it, since a queue or a lock belongs to one loop."""

from collections.abc import Awaitable
from functools import cache
from typing import TYPE_CHECKING, Any

from . import imports

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_GRACE_SECONDS = 0.25
_loop: "AbstractEventLoop | None" = None


@cache
def _import_asyncio() -> Any:
    """asyncio is slow to import, and most sessions never await."""
    with imports.installed_only():
        import asyncio

        asyncio.get_event_loop_policy()  # The first call imports asyncio again.
    return asyncio


def run(cell: Awaitable[object]) -> object:
    global _loop
    asyncio = _import_asyncio()
    if _loop is None or _loop.is_closed():
        _loop = asyncio.new_event_loop()
    # This is set every time, because a cell that calls asyncio.run leaves the thread without a loop.
    asyncio.set_event_loop(_loop)
    task = asyncio.ensure_future(cell, loop=_loop)
    try:
        return _loop.run_until_complete(task)
    finally:
        # Reading its exception keeps an interrupted task from logging it in some later cell.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())


def cancel_all() -> None:
    """Cancels the tasks and timers that a cell left, and gives the tasks a moment to clean up."""
    if _loop is None or _loop.is_closed():
        return
    asyncio = _import_asyncio()
    if left := asyncio.all_tasks(_loop):
        for task in left:
            task.cancel()
        _loop.run_until_complete(asyncio.wait(left, timeout=_GRACE_SECONDS))
    # asyncio has no public list of what call_later has scheduled.
    for timer in getattr(_loop, "_scheduled", ()):
        timer.cancel()
