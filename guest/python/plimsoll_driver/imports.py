"""Keeps the work directory's modules apart from the driver's, and imports them again when their files change."""

import builtins
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, SourceFileLoader
from importlib.machinery import SourcelessFileLoader as BytecodeLoader
from types import CodeType
from typing import Any

type _Version = tuple[int, int, int] | None

_helpers: dict[str, tuple[str, _Version]] = {}
"""The modules that cells have imported from their own files: the path of each, and its version at the time."""


def _version(path: str) -> _Version:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


class _HelperLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        _helpers[fullname] = (self.path, _version(self.path))
        builtins.__import__ = _import_newest  # type: ignore[assignment]
        return super().get_code(fullname)


_finder_of_helpers = FileFinder.path_hook(
    (ExtensionFileLoader, EXTENSION_SUFFIXES), (_HelperLoader, [".py"]), (BytecodeLoader, [".pyc"])
)


def _is_installed(path: str) -> bool:
    return path.startswith((sys.prefix, os.path.dirname(os.path.dirname(__file__))))


def _path_hook(path: str) -> object:
    if _is_installed(path):
        raise ImportError("left to the usual hooks")
    return _finder_of_helpers(path)


def enter_work_directory() -> None:
    sys.path[0] = os.getcwd()
    sys.path_hooks.insert(0, _path_hook)  # type: ignore[arg-type]
    sys.dont_write_bytecode = True


def notice_new_files() -> None:
    """Does what importlib.invalidate_caches does, but spares the installed packages, which cannot change."""
    for path, finder in list(sys.path_importer_cache.items()):
        if path.startswith(sys.prefix):
            continue
        if finder is None:
            del sys.path_importer_cache[path]
        elif hasattr(finder, "invalidate_caches"):
            finder.invalidate_caches()


_usual_import = builtins.__import__


def _import_newest(name: str, globals: dict[str, Any] | None = None, *args: Any, **options: Any) -> object:
    """Is the `import` statement once there are helpers. It makes a cell that imports one get its newest code."""
    package = name.partition(".")[0]
    from_cell = globals is not None and globals.get("__name__") == "__main__"
    if from_cell and any(helper.partition(".")[0] == package for helper in _helpers):
        _forget_changed_helpers()
    return _usual_import(name, globals, *args, **options)


def _forget_changed_helpers() -> None:
    """Forgets all of them if one has changed, since they may import each other."""
    if all(_version(path) == version for path, version in _helpers.values()):
        return
    for name in _helpers:
        sys.modules.pop(name, None)
        # A package that is only a folder has no file, and would go on giving its old modules.
        package, _, attribute = name.rpartition(".")
        getattr(sys.modules.get(package), "__dict__", {}).pop(attribute, None)
    _helpers.clear()
    notice_new_files()


@contextmanager
def installed_only() -> Iterator[None]:
    """Hides the cells' own files from imports, so that an uploaded asyncio.py is not taken for the real one."""
    path = sys.path[:]
    hidden = {name: sys.modules.pop(name) for name in _helpers if name in sys.modules}
    sys.path[:] = filter(_is_installed, path)
    try:
        yield
    finally:
        sys.path[:] = path
        sys.modules.update(hidden)


def ipython_shell() -> Any:
    """Returns the shell of notebook.py. Importing IPython starts it."""
    with installed_only():
        from IPython.core.getipython import get_ipython

    return get_ipython()
