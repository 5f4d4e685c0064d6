"""Starts the Python driver. Its code is in a package, so that no file of a cell's can shadow it."""

from plimsoll_driver.driver import serve

serve()
