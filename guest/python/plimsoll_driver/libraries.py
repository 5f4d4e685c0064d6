"""Sets pandas and matplotlib up when a cell imports them, so that other cells pay nothing."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_FONT_CACHE = "/opt/plimsoll/matplotlib"
_CONFIG_DIRECTORY = "/tmp/.matplotlib"

type _Load = Callable[[ModuleType], None]


def _load_pandas(module: ModuleType, load: _Load) -> None:
    load(module)
    # By default pandas drops the columns that do not fit a terminal.
    module.set_option("display.max_columns", 100)
    module.set_option("display.width", 200)


def _load_matplotlib(module: ModuleType, load: _Load) -> None:
    if os.environ.setdefault("MPLCONFIGDIR", _CONFIG_DIRECTORY) == _CONFIG_DIRECTORY:
        import shutil

        # The image's font cache is copied, because matplotlib ignores a directory that it cannot write to.
        # If the copy fails, matplotlib is only slower.
        with suppress(OSError):
            os.makedirs(_CONFIG_DIRECTORY, exist_ok=True)
            for entry in os.scandir(_FONT_CACHE):
                shutil.copyfile(entry, os.path.join(_CONFIG_DIRECTORY, entry.name))
    load(module)
    # MPLBACKEND would reach child processes, which cannot import the backend.
    if "MPLBACKEND" not in os.environ:
        module.rcParams["backend"] = f"module://{__package__}.backend"


_LOADERS = {"pandas": _load_pandas, "matplotlib": _load_matplotlib}


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        _LOADERS[self.name](module, super().exec_module)


class _Finder:
    """An import hook that gives the packages in `_LOADERS` our loader."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in _LOADERS else None
        # A cell's own pandas.py is no package, and is left alone.
        if spec and spec.origin and spec.submodule_search_locations:
            spec.loader = _Loader(name, spec.origin)
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
