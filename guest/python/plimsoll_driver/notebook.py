"""The IPython shell behind `%` and `!` lines, and behind rich values. It is imported only when a cell needs it."""

import subprocess
import sys
from typing import Any

from IPython.core.builtin_trap import BuiltinTrap
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from . import displays, streams


class _Publisher(DisplayPublisher):
    def publish(self, data: dict[str, Any], *_args: object, **_options: object) -> None:
        displays.display_bundle(data)

    def clear_output(self, wait: bool = False) -> None:
        """Does nothing, since output has been sent already."""


class _Shell(InteractiveShell):
    """A shell that shares the cells' variables, and leaves running the cells to the driver."""

    def init_user_ns(self) -> None:
        # IPython would also overwrite a cell's own In, Out, exit and open.
        self.user_ns.setdefault("get_ipython", self.get_ipython)
        self.user_ns.setdefault("_dh", [])  # %cd keeps its history here.

    def init_builtins(self) -> None:
        # IPython would also replace display.
        self.builtin_trap = BuiltinTrap(shell=self)

    def showtraceback(self, exc_tuple: Any = None, *_args: object, **_options: object) -> None:
        """Fails the cell with the error of a magic's code, which IPython would only print."""
        if error := exc_tuple[1] if exc_tuple else sys.exception():
            raise error

    def run_cell(self, *args: object, **options: object) -> Any:
        """Does the same for the body of a cell magic."""
        result = super().run_cell(*args, **options)
        result.raise_error()
        return result

    def system(self, command: str) -> None:
        """Runs a `!` line. IPython's own ways need a terminal, or swallow an interrupt."""
        streams.flush()
        self.user_ns["_exit_code"] = subprocess.call(["bash", "-c", self.var_expand(command, depth=1)])

    def enable_gui(self, gui: str | None = None) -> None:
        """Does nothing, since a box has no windows."""

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        """Does nothing, since figures are always shown inline."""
        return None, "inline"


def start() -> None:
    """Makes the one shell, which IPython's own functions then find."""
    config = Config({"HistoryManager": {"enabled": False}})
    shell = _Shell.instance(
        config=config, user_module=sys.modules["__main__"], display_pub_class=_Publisher, colors="nocolor"
    )
    plain_text = shell.display_formatter.formatters["text/plain"]
    plain_text.for_type_by_name("pandas.io.formats.style", "Styler", _print_styled_table)


def _print_styled_table(styler: Any, printer: Any, _cycle: bool) -> None:
    printer.text(styler.to_string(delimiter="\t"))
