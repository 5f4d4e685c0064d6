"""Seeds every random generator anew, so that no two copies of this process draw the same numbers."""

import ctypes
import gc
import os
import random
import ssl
import sys
from typing import Any

_in_template: list[Any] = []
"""The generators that the template has, until the first copy has seeded them. That spares it the search."""


def note_generators() -> None:
    _in_template[:] = _find_generators()


def reseed() -> None:
    """Makes no exception for a generator that code has seeded: as after os.fork, the copy is a new process."""
    if not _in_template:
        gc.unfreeze()  # The collector does not list frozen objects.
    for generator in _in_template or _find_generators():
        _reseed_generator(generator)
    _in_template.clear()
    ssl.RAND_add(os.urandom(48), 48)
    _reseed_sqlite()
    if polars := _installed("polars"):
        polars.set_random_seed(_entropy(8))
    # DuckDB is left alone. Only a query can seed a connection, and that would cut short a result that is being fetched.


def _installed(name: str) -> Any:
    """Returns a library if it has been imported, and is not a cell's own file of that name."""
    module = sys.modules.get(name)
    return module if str(getattr(module, "__file__", "")).startswith(sys.prefix) else None


def _entropy(size: int) -> int:
    return int.from_bytes(os.urandom(size))


def _find_generators() -> list[Any]:
    kinds: list[type] = [random.Random]
    if numpy := _installed("numpy.random"):
        kinds += [numpy.BitGenerator, numpy.RandomState, numpy.SeedSequence]
    objects = gc.get_objects()
    # isinstance would ask each object for its __class__, which runs the code of a lazy proxy.
    wanted = {kind for kind in set(map(type, objects)) if issubclass(kind, tuple(kinds))}
    return [each for each in objects if type(each) in wanted]


def _reseed_generator(generator: Any) -> None:
    if isinstance(generator, random.Random):
        random.Random.seed(generator)
        return
    numpy = sys.modules["numpy.random"]
    if isinstance(generator, numpy.RandomState):
        # It keeps half of its last pair of normal numbers, apart from its bit generator.
        generator.set_state(generator.get_state(legacy=False) | {"has_gauss": 0})
    elif isinstance(generator, numpy.SeedSequence):
        numpy.SeedSequence.__init__(generator, spawn_key=generator.spawn_key, pool_size=generator.pool_size)
    else:
        # With no seed, a bit generator takes one from the system. A cell's subclass may want other arguments.
        installed: Any = next(kind for kind in type(generator).__mro__ if _installed(kind.__module__))
        installed.__init__(generator)


def _reseed_sqlite() -> None:
    """Asked for no bytes, SQLite takes a new seed from the system."""
    if extension := _installed("_sqlite3"):
        ctypes.CDLL(extension.__file__).sqlite3_randomness(0, None)
