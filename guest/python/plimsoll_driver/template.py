"""Does, once for all the boxes that are restored from a template, what most first cells would wait for."""

import gc
from importlib import import_module

from . import displays, randomness

_LIBRARIES = ("numpy", "numpy.random", "pandas", "matplotlib.pyplot")
# pandas and matplotlib import much of themselves, and read their fonts, only when they are first used.
_WARM_UP = """
import io, pandas, matplotlib.pyplot as plt
frame = pandas.read_csv(io.StringIO("key,value\\na,1.5\\nb,2.5"))
totals = frame.groupby("key").sum()
repr(totals), totals.to_html(), frame.describe()
totals.plot(title="warm-up").figure.savefig(io.BytesIO(), format="png")
"""


def preload() -> None:
    # A user's own image may lack the libraries. Its boxes then start without them.
    try:
        for name in _LIBRARIES:
            import_module(name)
    except ImportError:
        pass
    else:
        exec(_WARM_UP, {})
        displays.close_figures()
    gc.collect()
    randomness.note_generators()
    # Collections then pass over these objects, whose pages therefore stay as the template has them.
    gc.freeze()
