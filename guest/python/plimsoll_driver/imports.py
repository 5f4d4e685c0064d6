"""Keeps the work directory's modules apart from the driver's, and imports them again when their files change."""

import ast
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


def forget_changed_helpers(cell: ast.Module) -> None:
    """Makes a cell that imports a helper get its newest code. If one has changed all go, as they import each other."""
    if not _helpers or _imported_names(cell).isdisjoint(name.partition(".")[0] for name in _helpers):
        return
    if all(_version(path) == version for path, version in _helpers.values()):
        return
    for name in _helpers:
        sys.modules.pop(name, None)
        # A package that is only a folder has no file, and would go on giving its old modules.
        package, _, attribute = name.rpartition(".")
        getattr(sys.modules.get(package), "__dict__", {}).pop(attribute, None)
    _helpers.clear()


def _imported_names(cell: ast.Module) -> set[str]:
    names: list[str] = []
    for node in ast.walk(cell):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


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
