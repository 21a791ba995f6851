"""Rates the agents that a run saved on its way."""

import dataclasses
import itertools
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from muzero_jax.acting.matches.arena import rate
from muzero_jax.core.errors import UsageError
from muzero_jax.training.hardware.devices import Devices
from muzero_jax.training.storage.checkpoints import Shelf
from muzero_jax.training.storage.run_folder import RunFolder
from muzero_jax.training.trained import TrainedAgent, load, read_params


class Rating(NamedTuple):
    iteration: int
    elo: float  # over random play
    elo_low: float  # a 95% interval
    elo_high: float


def saved_iterations(path: str | os.PathLike[str]) -> list[int]:
    return Shelf(RunFolder.at(path).agents, Devices.of(1)).numbers()


def ladder(
    path: str | os.PathLike[str],
    games: int = 64,
    simulations: int | None = None,
    rungs: int = 8,
    seed: int = 0,
    agent: TrainedAgent | None = None,
    on_match: Callable[[int, int], None] = lambda done, total: None,
) -> list[Rating]:
    """Each of `rungs` evenly spread agents meets the two below it. Random play is the lowest.

    A run with a script's own parts needs its loaded `agent`.
    """
    if rungs < 1:
        raise UsageError(f"A ladder needs at least 1 rung, not {rungs}.")
    agent, saved = agent or load(path), saved_iterations(path)
    if not saved:
        raise UsageError(f"{path} has saved no agent to rate yet. Train it for longer.")
    places = np.linspace(len(saved) - 1, 0, min(rungs, len(saved))).round().astype(int)
    iterations, latest = [saved[i] for i in places[::-1]], agent.seat(games, simulations)
    seats = [agent.opponent("random", games)] + [
        dataclasses.replace(latest, params=read_params(RunFolder.at(path).agents, agent, number))
        for number in iterations
    ]
    pairs = [(i, j) for j, i in itertools.combinations(range(len(seats)), 2) if i - j <= 2]
    ratings = rate(agent.task, seats, pairs, games, seed, lambda *x: on_match(x[0], x[1]))
    elo, radius = (x[1:] for x in ratings)
    return [Rating(n, e, e - r, e + r) for n, e, r in zip(iterations, elo, radius, strict=True)]
