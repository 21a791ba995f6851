"""Lays studies out as HTML."""

import math
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np

from muzero_jax.envs.config import KOMI, Board
from muzero_jax.records.notation import move_list
from muzero_jax.reports import canvas, plots
from muzero_jax.reports.drawings import draw_plan
from muzero_jax.reports.study import Study


def render(studies: Sequence[Study], opponent: str | None, effort: float, seed: int) -> str:
    games: dict[str, list[Study]] = {}
    for study in studies:
        games.setdefault(_game(study), []).append(study)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"embedded": canvas.embedded, "figure": _figure}
    with canvas.style():
        return environment.get_template("report.html").render(
            studies=studies,
            games=games,
            plots=plots,
            plans=_plans,
            opponent=opponent,
            effort=effort,
            seed=seed,
        )


def _game(study: Study) -> str:
    """Runs share axes only where their returns mean the same."""
    agent = study.run.agent
    komi = getattr(agent.config.env, "komi", None)
    return agent.task.name + ("" if komi in (None, KOMI) else f" with komi {komi:g}")


def _plans(study: Study) -> list[Any]:
    probe, agent = study.probe, study.run.agent
    assert probe is not None
    moves = move_list(agent.task.name) if isinstance(agent.config.env, Board) else None

    def name(action: np.ndarray) -> str:
        if action.ndim:
            return "a move"
        return moves.names[action] if moves else f"action {action}"

    return [
        draw_plan(probe, plan, [name(action) for action in actions])
        for plan, actions in enumerate(probe.plans.action)
    ]


def _figure(value: float, share: bool = False) -> str:
    if math.isnan(value):
        return ""
    return f"{value:.1%}" if share else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
