"""A figure with plots above, controls below on the left and read-outs below on the right."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.widgets import Button, RadioButtons, Slider

_FIGURE_SIZE = (10, 6.5)
_PLOT_MARGINS: dict[str, Any] = {"left": 0.08, "right": 0.97, "bottom": 0.37, "top": 0.95}
_CONTROL_LEFT, _CONTROL_TOP, _ROW_HEIGHT = 0.185, 0.28, 0.044  # as fractions of the figure


class View(ABC):
    """A subclass adds its controls, computes curves from `settings`, and draws them."""

    grid_options: ClassVar[dict[str, Any]] = {}  # for `Figure.add_gridspec`

    def __init__(self) -> None:
        self.figure = pyplot.figure(figsize=_FIGURE_SIZE, layout="none")
        grid = self.figure.add_gridspec(**_PLOT_MARGINS, **self.grid_options)
        self.axes = [self.figure.add_subplot(grid[k]) for k in range(grid.nrows * grid.ncols)]
        self.controls: dict[str, Any] = {}
        self.settings: dict[str, Any] = {}
        self.readouts: dict[str, float] = {}
        self._row_count = 0
        self._text = self.figure.text(0.97, _CONTROL_TOP, "", ha="right", va="top", linespacing=1.8)
        # Widgets hold their callbacks weakly, so the figure must keep this view alive.
        self.figure.canvas.mpl_connect("close_event", lambda _: self)
        self.add_controls()
        self.show_curves(self.compute_curves())

    @abstractmethod
    def add_controls(self) -> None: ...

    @abstractmethod
    def compute_curves(self) -> Any:
        """Return everything that `draw_curves` needs, for the current `settings`."""

    @abstractmethod
    def draw_curves(self, curves: Any) -> dict[str, float]:
        """Draw on the cleared `axes`, and return the read-outs."""

    def show_curves(self, curves: Any) -> None:
        for ax in self.axes:
            ax.clear()
        self.readouts = self.draw_curves(curves)
        self._text.set_text("\n".join(f"{k}: {v:.4g}" for k, v in self.readouts.items()))
        self.figure.canvas.draw_idle()

    def set_value(self, name: str, value: Any) -> None:
        self.settings[name] = value
        self.show_curves(self.compute_curves())

    def add_slider(
        self, name: str, label: str, bounds: tuple[float, float], value: float, step: float | None
    ) -> None:
        slider = Slider(
            self._add_row(0.36), label, *bounds, valinit=value, valstep=step, initcolor="none"
        )
        slider.on_changed(partial(self.set_value, name))
        self.controls[name], self.settings[name] = slider, value

    def add_button(self, name: str, label: str, on_click: Callable[[], None]) -> None:
        self.controls[name] = Button(self._add_row(0.2), label)
        self.controls[name].on_clicked(lambda _: on_click())

    def add_choice(self, name: str, labels: Sequence[str]) -> None:
        ax = self.figure.add_axes((0.6, 0.01, 0.17, _CONTROL_TOP), frameon=False)
        self.controls[name], self.settings[name] = RadioButtons(ax, labels), labels[0]
        self.controls[name].on_clicked(partial(self.set_value, name))

    def _add_row(self, width: float) -> Axes:
        self._row_count += 1
        bottom = _CONTROL_TOP - self._row_count * _ROW_HEIGHT
        return self.figure.add_axes((_CONTROL_LEFT, bottom, width, 0.8 * _ROW_HEIGHT))

    def _ipython_display_(self) -> None:  # noqa: B027
        """Print nothing in a notebook, where pyplot already displays the figure."""
