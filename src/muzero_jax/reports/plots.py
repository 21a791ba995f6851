"""The report's graphs."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from muzero_jax.reports.canvas import panels
from muzero_jax.reports.scores import Calibration, Measure
from muzero_jax.reports.study import Study

_MOST_POINTS = 200
_DASHES = ("-", "--", ":", "-.")
_AXES = {"iteration": "iterations", "env_steps": "environment steps", "seconds": "seconds"}
_BASELINES = ("uniform", "always the mean", "the background")


def learning_curves(studies: Sequence[Study]) -> Figure | None:
    """Of runs of one game."""
    # A run that learns from records takes no steps of its own.
    work = "iteration" if any(s.run.agent.config.offline for s in studies) else "env_steps"
    curves = [
        ("eval_return", work, "Return in evaluation"),
        ("eval_return", "seconds", "Return in evaluation"),
        ("train_return", work, "Return while exploring"),
        ("loss", work, "Loss"),
    ]
    if studies[0].two_players:
        curves[:3] = [
            ("eval_elo", work, "Elo over the evaluation's opponent"),
            ("eval_elo", "seconds", "Elo over the evaluation's opponent"),
            ("eval_return", work, "Mean result in evaluation"),
        ]
    curves = [c for c in curves if any(_logged(study, c[0]) for study in studies)]
    rated = any(study.ladder for study in studies)
    if not curves and not rated:
        return None
    figure, all_axes = panels(len(curves) + rated)
    for axes, (metric, against, title) in zip(all_axes, curves, strict=False):
        for study in studies:
            points = [(x[against], x[metric]) for x in study.run.metrics if metric in x]
            if points:
                marker = "o" if len(points) < 30 else None
                axes.plot(*_thinned(np.array(points, float)).T, marker=marker, **_look(study))
        _against(axes, against, title)
    if rated:
        for study in studies:
            settings = study.run.agent.config.self_play
            iteration, *elo = np.array(study.ladder).reshape(-1, 4).T
            each = settings.envs * settings.steps if work == "env_steps" else 1
            _intervals(all_axes[-1], iteration * each, *elo, study=study)
        _against(all_axes[-1], work, "Ladder: the network's Elo over random play")
    notes = [
        f" (against {study.run.agent.config.eval_opponent})" * _logged(study, "eval_elo")
        for study in studies
    ]
    _name_runs(figure, studies, notes)
    return figure


def strength(studies: Sequence[Study]) -> Figure:
    """Of runs of one game."""
    figure, (axes,) = panels(1)
    counts = sorted({point.simulations for study in studies for point in study.strength})
    for index, study in enumerate(studies):
        count, *rest = np.array([point[:4] for point in study.strength]).T
        apart = 0.1 * min(1, 4 / len(studies)) * (index - (len(studies) - 1) / 2)
        _intervals(axes, np.log2(count + 1) + apart, *rest, study=study)
    axes.set_xticks(np.log2(np.add(counts, 1)), [str(count) for count in counts])
    axes.set(xlabel="simulations", ylabel="Elo" if studies[0].two_players else "mean return")
    _name_runs(figure, studies, [""] * len(studies))
    return figure


def by_depth(measures: Sequence[Measure], trained_depth: int) -> Figure:
    figure, all_axes = panels(len(measures))
    for axes, measure in zip(all_axes, measures, strict=True):
        for index, (name, values) in enumerate(measure.lines.items()):
            look: Any = {"color": f"C{index}", "marker": "o", "zorder": 4 - index}
            if index:  # rings, which still show where the first line lies on this one
                look |= {"markersize": 8, "markerfacecolor": "none"}
            if name in _BASELINES:
                look = {"color": "0.45", "linestyle": "--"}
            axes.plot(values, label=name, clip_on=False, **look)
        end = len(values) - 0.7
        axes.axvspan(trained_depth + 0.5, end, color="0.93", linewidth=0, zorder=0)
        axes.set(title=measure.title, xlabel="moves imagined", xlim=(-0.3, end), ylim=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if measure.share:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.set_ylim(0, min(axes.get_ylim()[1] * 1.05, 1))
        axes.legend()
    return figure


def calibrations(found: Sequence[Calibration]) -> Figure:
    figure, all_axes = panels(len(found))
    deepest = max(max(calibration.points, default=1) for calibration in found)
    handles = {}
    for axes, (title, points) in zip(all_axes, found, strict=True):
        for depth, (guess, real) in points.items():
            colour = matplotlib.colormaps["viridis"](0.9 * depth / max(deepest, 1))
            (handles[depth],) = axes.plot(guess, real, marker=".", color=colour, linewidth=1)
        low, high = min(*axes.get_xlim(), *axes.get_ylim()), max(*axes.get_xlim(), *axes.get_ylim())
        axes.plot((low, high), (low, high), "--", color="0.45", linewidth=1, zorder=0)
        axes.set(title=title, xlabel="predicted", ylabel="real")
    depths = sorted(handles)
    lines, names = [handles[depth] for depth in depths], [str(depth) for depth in depths]
    figure.legend(lines, names, title="depth", loc="outside right upper")
    return figure


def _logged(study: Study, metric: str) -> bool:
    return any(metric in line for line in study.run.metrics)


def _look(study: Study) -> dict[str, Any]:
    index = study.number - 1
    return {"color": f"C{index % 10}", "linestyle": _DASHES[index // 10 % len(_DASHES)]}


def _intervals(axes: Axes, x: np.ndarray, *bounds: np.ndarray, study: Study) -> None:
    mean, low, high = bounds
    spread = np.abs([mean - low, high - mean])
    axes.errorbar(x, mean, spread, marker="o", capsize=3, **_look(study))


def _against(axes: Axes, against: str, title: str) -> None:
    axes.set(title=title, xlabel=_AXES[against], xlim=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_major_locator(MaxNLocator(5))


def _name_runs(figure: Figure, studies: Sequence[Study], notes: Sequence[str]) -> None:
    names = [
        textwrap.fill(study.label + note, 48, max_lines=2)
        for study, note in zip(studies, notes, strict=True)
    ]
    columns = min(len(names), int(figure.get_figwidth() / 2.7))
    figure.set_figheight(figure.get_figheight() + 0.25 * -(-len(names) // columns))
    lines = [Line2D([], [], **_look(study)) for study in studies]
    figure.legend(lines, names, loc="outside upper left", ncols=columns)


def _thinned(points: np.ndarray) -> np.ndarray:
    """A long run's points as means of neighbours."""
    parts = np.array_split(points, min(len(points), _MOST_POINTS))
    return np.array([part.mean(0) for part in parts])
