"""The matplotlib backend: Agg, where showing a figure displays it."""

from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

from .displays import display, show_figures


class FigureManager(FigureManagerBase):
    def show(self) -> None:
        display(self.canvas.figure)

    @classmethod
    def pyplot_show(cls, *, block: bool | None = None) -> None:
        show_figures()


class FigureCanvas(FigureCanvasAgg):
    manager_class = FigureManager
