"""What the model imagines along a plan, above what really happens."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from muzero_jax.reports.probing import Probe
from muzero_jax.reports.scenes import Cells, Frames

_WIDTH = 11.1  # inches
_GAP = 0.1  # between pictures, whose width is 1
_DARK, _LIGHT, _WOOD, _WRONG = "#222222", "#ffffff", "#e6cf9c", "#e0201b"
_MOST_NUMBERS = 6


def draw_plan(probe: Probe, plan: int, moves: Sequence[str]) -> Figure:
    """`moves` names the plan's actions."""
    scene, plans, length = probe.scene, probe.plans, probe.plans.real_length(plan)
    imagined, real = probe.imagined[plan], probe.real[plan, :length]
    if not isinstance(scene, Cells | Frames):
        return _numbers(imagined * scene.spread + scene.centre, real * scene.spread + scene.centre)
    height, across = imagined.shape[1] / imagined.shape[2], len(imagined) * (1 + _GAP)
    span = (-0.25, across), (2 * height + 2 * _GAP, -0.34)
    figure = Figure(figsize=(_WIDTH, _WIDTH * np.ptp(span[1]) / np.ptp(span[0])))
    axes = figure.add_axes((0, 0, 1, 1))
    for row, (name, pictures) in enumerate((("imagined", imagined), ("real", real))):
        top = row * (height + _GAP)
        axes.text(-0.12, top + height / 2, name, rotation=90, ha="center", va="center")
        for depth, picture in enumerate(pictures):
            left = depth * (1 + _GAP)
            if isinstance(scene, Frames):
                extent = (left, left + 1, top + height, top)
                axes.imshow(_vivid(picture, scene, real), extent=extent, interpolation="none")
            else:
                truth = real[depth] if depth < length else picture
                _cells(axes, scene, picture, picture != truth, left, top)
    for depth, value in enumerate(plans.value[plan]):
        heading = f"{depth}: after {moves[depth - 1]}" if depth else "observed"
        if isinstance(scene, Cells) and scene.layout and plans.ply[plan, depth] % 2:
            value = -value
        text = f"{heading}\nvalue {value:+.2f}"
        axes.text(depth * (1 + _GAP) + 0.5, -0.04, text, ha="center", va="bottom", size=8)
    if length < len(imagined):
        why = "the episode\nis over" if plans.last[plan, length - 1] else "that move\nis illegal"
        axes.text(length * (1 + _GAP) + 0.5, 1.5 * height + _GAP, why, ha="center", va="center")
    axes.set(xlim=span[0], ylim=span[1], aspect="auto")
    axes.set_axis_off()
    return figure


def _cells(
    axes: Axes, scene: Cells, picture: np.ndarray, wrong: np.ndarray, left: float, top: float
) -> None:
    (height, width), layout = picture.shape, scene.layout
    side, points = 1 / width, _WIDTH * 72 / 8 / width
    ground = _WOOD if layout else "0.92"
    axes.add_patch(Rectangle((left, top), 1, height * side, color=ground, linewidth=0))
    lines: dict[str, Any] = {"color": "white", "linewidth": 0.4, "zorder": 1}
    axes.vlines(left + side * np.arange(1, width), top, top + height * side, **lines)
    axes.hlines(top + side * np.arange(1, height), left, left + 1, **lines)

    def centres(where: np.ndarray) -> np.ndarray:
        return np.add((left, top), side * (np.argwhere(where)[:, ::-1] + 0.5))

    classes = picture[picture > 0]
    if layout:
        second, kinds = np.divmod(classes - 1, len(layout.letters))
        colours = [_LIGHT if x != layout.white_first else _DARK for x in second.astype(bool)]
        names = [layout.letters[kind] for kind in kinds]
    else:
        palette = matplotlib.colormaps["Set3" if scene.names else "tab10"]
        colours = [palette((x - 1) % palette.N) for x in classes]
        names = [scene.names[x] if scene.names else "" for x in classes]
    size, places = 0.88 * side, centres(picture > 0)
    discs = EllipseCollection(
        size, size, 0, units="xy", offsets=places, offset_transform=axes.transData, zorder=2
    )
    discs.set(facecolor=colours, edgecolor="0.3", linewidth=0.3)
    axes.add_collection(discs)
    for (x, y), name, colour in zip(places, names, colours, strict=True):
        if name:
            ink, small = _LIGHT if colour == _DARK else _DARK, points * 0.65 / len(name) ** 0.6
            axes.text(x, y, name, color=ink, size=small, ha="center", va="center_baseline")
    for x, y in centres(wrong) - side / 2:
        axes.add_patch(Rectangle((x, y), side, side, fill=False, color=_WRONG, zorder=3))


def _vivid(frame: np.ndarray, scene: Frames, real: np.ndarray) -> np.ndarray:
    """A dim background, and what differs from it enlarged, or a ball would be lost."""
    if frame.shape[-1] == 3:
        return frame
    difference = (frame - scene.background) / max(np.abs(real - scene.background).max() / 2, 0.1)
    brighter, darker = np.clip(difference, 0, 1), np.clip(-difference, 0, 1)
    tinted = 0.6 * scene.background + brighter * (1, 0.9, 0.2) + darker * (0, 0.2, 0.6)
    return np.clip(tinted, 0, 1)


def _numbers(imagined: np.ndarray, real: np.ndarray) -> Figure:
    """Those that change most often along the plan."""
    changes = np.count_nonzero(np.diff(real, axis=0), axis=0)
    shown = np.sort(np.argsort(-changes, kind="stable")[:_MOST_NUMBERS])
    figure = Figure(figsize=(_WIDTH, 2), layout="constrained")
    for place, index in enumerate(shown, 1):
        axes = figure.add_subplot(1, len(shown), place)
        axes.plot(imagined[:, index], marker="o", label="imagined")
        axes.plot(real[:, index], marker="o", color="0.2", label="real")
        axes.set(title=f"observation[{index}]", xlabel="moves imagined")
    figure.axes[0].legend()
    return figure
