"""Figures that go into a page as SVG images."""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_PANEL = (3.7, 2.9)  # inches
_COLUMNS = 3
_STYLE = {
    "text.parse_math": False,  # a run's name may hold dollar signs
    "svg.fonttype": "none",  # the browser has fonts for any script
    "svg.hashsalt": "muzero-jax",
    "figure.constrained_layout.hspace": 0.08,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 4,
}


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Whatever the user's own matplotlib settings are."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, _COLUMNS)
    rows = -(-count // columns)
    width = _PANEL[0] * (1.5 if columns < _COLUMNS else 1)
    figure = Figure(figsize=(width * columns, _PANEL[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def embedded(figure: Figure) -> str:
    """As the address of an image, inside which a browser runs and fetches nothing."""
    file = io.BytesIO()
    figure.savefig(file, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
