"""Runs each task's cell in IPython, and writes the values to values.json. A cell that fails has none."""

import json
from pathlib import Path

import plotly.io
from IPython.core.interactiveshell import InteractiveShell


class Shell(InteractiveShell):
    def enable_gui(self, gui: str | None = None) -> None:
        """Does nothing, as a notebook's kernel does for inline figures."""


shell = Shell.instance()
plotly.io.show = lambda *_args, **_options: None
values = {}
for line in Path("tasks.jsonl").read_text().splitlines():
    task = json.loads(line)
    result = shell.run_cell(task["cell"])
    if result.success:
        values[task["name"]] = "" if result.result is None else repr(result.result)
Path("values.json").write_text(json.dumps(values))
