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
    _in_template[:] = _find_generators(gc.get_objects())


def reseed() -> None:
    """Makes no exception for a generator that code has seeded: as after os.fork, the copy is a new process."""
    objects = []
    if not _in_template:
        gc.unfreeze()  # The collector does not list frozen objects.
        objects = gc.get_objects()
    for generator in _in_template + _find_generators(objects):
        _reseed_generator(generator)
    _in_template.clear()
    ssl.RAND_add(os.urandom(48), 48)
    _reseed_sqlite()
    if polars := _installed("polars"):
        polars.set_random_seed(_entropy(8))
    if duckdb := _installed("duckdb"):
        _reseed_duckdb(duckdb, objects)


def _installed(name: str) -> Any:
    """Returns a library if it has been imported, and is not a cell's own file of that name."""
    module = sys.modules.get(name)
    return module if str(getattr(module, "__file__", "")).startswith(sys.prefix) else None


def _entropy(size: int) -> int:
    return int.from_bytes(os.urandom(size))


def _instances(objects: list[Any], kinds: tuple[type, ...]) -> list[Any]:
    # isinstance would ask each object for its __class__, which runs the code of a lazy proxy.
    wanted = {kind for kind in set(map(type, objects)) if issubclass(kind, kinds)}
    return [each for each in objects if type(each) in wanted]


def _find_generators(objects: list[Any]) -> list[Any]:
    kinds: list[type] = [random.Random]
    if numpy := _installed("numpy.random"):
        kinds += [numpy.BitGenerator, numpy.RandomState]
    return _instances(objects, tuple(kinds))


def _reseed_generator(generator: Any) -> None:
    if isinstance(generator, random.Random):
        random.Random.seed(generator)
    elif hasattr(generator, "standard_normal"):
        # A RandomState keeps half of its last pair of normal numbers, apart from its bit generator.
        generator.set_state(generator.get_state(legacy=False) | {"has_gauss": 0})
    else:
        # This also replaces the seed sequence, from which `spawn` derives other generators.
        generator.__setstate__(type(generator)().__getstate__())


def _reseed_sqlite() -> None:
    """Asked for no bytes, SQLite takes a new seed from the system."""
    if extension := _installed("_sqlite3"):
        ctypes.CDLL(extension.__file__).sqlite3_randomness(0, None)


def _reseed_duckdb(duckdb: Any, objects: list[Any]) -> None:
    """Each connection has a generator. The collector lists no connection, nor a dict or tuple of only such objects."""
    connections = []
    while objects:
        unlisted = [each for each in gc.get_referents(*objects) if not gc.is_tracked(each)]
        connections += _instances(unlisted, (duckdb.DuckDBPyConnection,))
        objects = list({id(each): each for each in unlisted if type(each) in (dict, tuple)}.values())
    for connection in {id(each): each for each in [duckdb.default_connection(), *connections]}.values():
        try:
            connection.sql("SELECT setseed($1)", params=[random.SystemRandom().uniform(-1, 1)]).fetchall()
        except duckdb.ConnectionException:
            continue  # It has been closed.
