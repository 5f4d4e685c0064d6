"""Imported by each Python process of a project that has grants."""

import os
import sys

# The driver's folder is on the path only for this import, so that its main.py cannot hide a project's.
sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
try:
    from plimsoll_driver import api
finally:
    del sys.path[0]

api.install()
