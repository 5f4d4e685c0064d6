"""Runs the supervisor's cells one at a time, in one `__main__` module."""

import builtins
import linecache
import os
import sys
from contextlib import suppress
from os import WNOHANG, waitpid
from types import ModuleType

from . import api, broker, cell, channel, displays, errors, imports, interrupts, libraries, streams, tasks, tools

type Outcome = dict[str, object]

_MAX_VALUE = 2 << 20
# This runs before the driver says that it is ready, so that the first real cell finds all modules loaded.
_WARM_UP = channel.Job(id=0, filename="warm-up", source="a = [1]\na[0] / 0", maxDisplays=0, maxDisplayBytes=0)


def serve() -> None:
    """Answers the supervisor's jobs until it is gone."""
    channel.keep_from_children()
    # Cells get a new __main__. The driver's own stays alive through the frame that called this function.
    main = ModuleType("__main__")
    sys.modules["__main__"] = main
    vars(main)["__builtins__"] = builtins
    _prepare_interpreter()
    _call(_WARM_UP, {})
    del linecache.cache[_WARM_UP["filename"]]
    sys.argv = [""]
    imports.enter_work_directory()
    channel.send({"type": "ready"})
    while job := channel.receive():
        if "chore" in job:
            channel.send({"type": "chore", **_do_chore(job["chore"])})
            continue
        outcome = _call(job, vars(main))
        channel.send({"type": "done", "id": job["id"], "exitCode": 0, **outcome})
    os._exit(0)  # A cell's threads must not keep the process alive.


def _prepare_interpreter() -> None:
    # The usual exit and quit also close standard input.
    vars(builtins).update(display=displays.display, exit=sys.exit, quit=sys.exit)
    api.install()
    tools.install()
    libraries.install()
    errors.install_warnings()


def _do_chore(name: str) -> Outcome:
    """Runs a job of the driver's own. Only boxes that are checkpointed have any."""
    try:
        with imports.installed_only():
            from . import randomness, template

            {"preload": template.preload, "reseed": randomness.reseed}[name]()
    except BaseException as error:
        return {"error": errors.describe(error)}
    return {}


def _call(job: channel.Job, scope: dict[str, object]) -> Outcome:
    """Runs a job, and cleans up after it. An interrupt can arrive anywhere in the inner `try`."""
    interrupts.reset()
    broker.reset()
    streams.restore()
    displays.begin(job)
    outcome: Outcome = {}
    try:
        try:
            interrupts.allowed = True
            _reap_children()
            imports.notice_new_files()
            outcome = _run(job, scope)
            if not channel.forked:
                tasks.cancel_all()
                if not interrupts.received:
                    displays.show_figures()
        finally:
            interrupts.allowed = False
    except BaseException as error:
        if "error" not in outcome:
            outcome = {"error": errors.describe(error)}
    if "error" in outcome and not channel.forked:
        _clean_up_failure()
    streams.flush()
    if channel.forked:
        # The cell forked, and this is the child. It must not go on to read the next job.
        code = outcome.get("exitCode", "error" in outcome)
        os._exit(code if isinstance(code, int) else 1)
    return outcome


def _run(job: channel.Job, scope: dict[str, object]) -> Outcome:
    """Runs a job's cell or trial. `sys.exit` ends only the job."""
    try:
        if "observation" in job:
            from . import trial  # Most boxes never need it.

            trial.serve(job["observation"], scope)
            return {}
        value = cell.evaluate(job["source"], job["filename"], scope)
        if value is None:
            return {}
        scope["_"] = value
        printed = repr(value)
        displays.display_result(value, printed)
        return {"value": channel.clip(printed, _MAX_VALUE)}
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return {"exitCode": (ending.code or 0) & 0xFF, "exited": True}
        print(ending.code, file=sys.stderr)
        return {"exitCode": 1}
    except BaseException as error:
        return {"error": errors.describe(error)}


def _clean_up_failure() -> None:
    for step in (tasks.cancel_all, displays.close_figures, _reap_children):
        with suppress(BaseException):
            step()


def _reap_children() -> None:
    """Collects the children that the supervisor has killed, which count against the limit on processes."""
    with suppress(ChildProcessError):
        while waitpid(-1, WNOHANG)[0]:
            pass
