"""Sets libraries up for a box, in every Python process. Each is set up when it is imported, so others pay nothing.

The image's plimsoll.pth imports this package, so it must stay quick to import.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False  # Importing typing would slow every start.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import ModuleType

_FONT_CACHE = "/opt/plimsoll/matplotlib"
_CONFIG_DIRECTORY = "/tmp/.matplotlib"

before_import: "dict[str, Callable[[], None]]" = {}
"""What to call before the installed module of each name runs."""
after_import: "dict[str, Callable[[ModuleType], None]]" = {}
"""What to call with that module once it has run."""


class _Loader(SourceFileLoader):
    def exec_module(self, module: "ModuleType") -> None:
        if prepare := before_import.get(self.name):
            prepare()
        super().exec_module(module)
        if set_up := after_import.get(self.name):
            set_up(module)


class _Finder:
    """An import hook that gives our loader to the modules that have something to be called."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> ModuleSpec | None:
        if name not in before_import and name not in after_import:
            return None
        spec = PathFinder.find_spec(name, path, target)
        # A user's own pandas.py is left alone.
        if spec and spec.origin and spec.origin.startswith(sys.prefix):
            spec.loader = _Loader(name, spec.origin)
        return spec


def _widen_tables(pandas: "ModuleType") -> None:
    # By default pandas drops the columns that do not fit a terminal.
    pandas.set_option("display.max_columns", 100)
    pandas.set_option("display.width", 200)


def _copy_font_cache() -> None:
    """Copies the image's font cache, because matplotlib ignores a directory that it cannot write to."""
    import shutil
    from contextlib import suppress

    if os.environ.setdefault("MPLCONFIGDIR", _CONFIG_DIRECTORY) != _CONFIG_DIRECTORY:
        return
    # If the copy fails, matplotlib is only slower.
    with suppress(OSError):
        os.makedirs(_CONFIG_DIRECTORY, exist_ok=True)
        for entry in os.scandir(_FONT_CACHE):
            shutil.copyfile(entry, os.path.join(_CONFIG_DIRECTORY, entry.name))


def _add_fallback_fonts(font_manager: "ModuleType") -> None:
    from . import fonts

    fonts.add_fallback(font_manager)


def _explain_failed_installs(install: "ModuleType") -> None:
    from . import installs

    installs.explain_failures(install)


before_import["matplotlib"] = _copy_font_cache
after_import["matplotlib.font_manager"] = _add_fallback_fonts
after_import["pandas"] = _widen_tables
after_import["pip._internal.commands.install"] = _explain_failed_installs
sys.meta_path.insert(0, _Finder())
