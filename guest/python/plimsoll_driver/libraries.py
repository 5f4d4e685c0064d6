"""Joins matplotlib, plotly and IPython to a cell's displays, when a cell imports them."""

from types import ModuleType

from plimsoll_site import after_import

from . import displays


def _keep_our_backend(pyplot: ModuleType) -> None:
    """Makes every backend that a cell asks for be ours. It can still save a figure in any format."""
    switch_backend = pyplot.switch_backend

    def switch_to_ours(newbackend: object) -> None:
        switch_backend(f"module://{__package__}.backend")

    vars(pyplot)["switch_backend"] = switch_to_ours


def _show_as_display(renderers: ModuleType) -> None:
    """Makes a plotly figure's `show` display it, whichever renderer it names."""

    def show(fig: object, *_args: object, **_options: object) -> None:
        displays.display(fig, displays.PLOTLY)

    vars(renderers)["show"] = show


def _start_shell(_ipython: ModuleType) -> None:
    """Gives IPython a shell, without which its own `display` would only print."""
    from . import notebook

    notebook.start()


def _replace_display(ipython_display: ModuleType) -> None:
    """Keeps `display(data, mime_type)` working in a cell that imports `display`."""
    vars(ipython_display)["display"] = displays.display


def install() -> None:
    after_import["matplotlib.pyplot"] = _keep_our_backend
    after_import["plotly.io._renderers"] = _show_as_display
    after_import["IPython"] = _start_shell
    after_import["IPython.display"] = _replace_display
