"""Whoever takes one side of a match: a compiled player here, or a program in `outside`."""

import dataclasses
import functools
from typing import NamedTuple, Protocol

import jax
import numpy as np
from jax import Array

from muzero_jax.core import history
from muzero_jax.core.errors import check_finite
from muzero_jax.core.types import Decision, Player, PyTree, TimeStep


class Turn(NamedTuple):
    """The games in which one side is to move."""

    games: list[int]  # their numbers
    moves: list[list[int]]  # each one's actions from the start
    step: TimeStep  # of NumPy arrays
    seed: int


class Ending(NamedTuple):
    """In place of a move. A resignation loses the game, and anything else leaves it unscored."""

    reason: str
    resigned: bool = False


class Seat(Protocol):
    @property
    def name(self) -> str: ...
    def choose(self, turn: Turn) -> list[int | Ending]: ...
    def close(self) -> None: ...


@dataclasses.dataclass(frozen=True, eq=False)
class Compiled:
    """Decides `width` games at a time, so one compilation serves however many are left."""

    name: str
    player: Player
    params: PyTree
    width: int
    history: int = 1

    def choose(self, turn: Turn) -> list[int | Ending]:
        count = len(turn.games)
        step = turn.step._replace(obs=history.latest(turn.step.obs, self.history))
        decisions = []
        for start in range(0, count, self.width):
            rows = np.arange(start, start + self.width) % count
            batch = jax.tree.map(lambda x, rows=rows: x[rows], step)
            seeds = np.array([turn.seed, start], np.uint32)
            decisions.append(_decide(self.player, self.params, seeds, batch))
        action, policy, value = (np.concatenate(x)[:count] for x in zip(*decisions, strict=True))
        check_finite(value + policy.sum(-1))
        return action.tolist()

    def close(self) -> None:
        """It holds nothing to release."""


@functools.partial(jax.jit, static_argnums=0)
def _decide(player: Player, params: PyTree, seeds: Array, step: TimeStep) -> Decision:
    return player.act(params, jax.random.fold_in(jax.random.key(seeds[0]), seeds[1]), step, None)
