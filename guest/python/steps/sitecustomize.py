"""Imported by each Python process of a project that has grants."""

import os
import sys

# Only for the moment, so that the driver's main.py cannot hide a project's.
sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
try:
    from plimsoll_driver import api
finally:
    del sys.path[0]

api.install()
