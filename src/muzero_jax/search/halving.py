"""Sequential halving, Gumbel MuZero's rule at the root, one simulation at a time or in waves."""

import dataclasses
import functools
import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.search.node import Node, Root
from muzero_jax.search.rules import QTransform
from muzero_jax.search.table import take

_IDLE = -1


@functools.cache
def rounds(considered: int, budget: int) -> tuple[int, ...]:
    """How many actions each round visits: (16, 8, 4, 4) for 16 actions and a budget of 32."""
    if considered <= 1:
        return (1,) * budget
    phases = math.ceil(math.log2(considered))
    widths: list[int] = []
    left = budget
    while left:
        for _ in range(max(1, budget // (phases * considered))):
            if left:
                widths.append(min(considered, left))
                left -= widths[-1]
        considered = max(2, considered // 2)
    return tuple(widths)


@dataclasses.dataclass(frozen=True)
class SequentialHalving:
    """Visits the best `max_considered` actions in rounds, and drops the worse half each phase.

    With `waves`, each round is one model call. A root with too few legal actions to fill a round
    visits each of its survivors several times in it, or leaves places idle.
    """

    qtransform: QTransform
    max_considered: int = 16
    waves: bool = False

    def __post_init__(self) -> None:
        if self.max_considered < 1:
            raise ValueError(f"halving must consider at least 1 action, not {self.max_considered}")

    def __call__(self, root: Node) -> Array:
        assert isinstance(root, Root), "sequential halving is a rule for the root"
        schedule = jnp.asarray(self.schedule(len(root.visits), root.budget))
        due = take(schedule, jnp.minimum(root.num_legal, len(schedule) - 1), root.simulation)
        return jnp.where(root.sent == due, halving_score(root, self.qtransform), -jnp.inf)

    def rounds(self, num_actions: int, budget: int | Array) -> tuple[int, ...]:
        if not isinstance(budget, int):
            raise TypeError("sequential halving plans ahead: num_simulations must be a Python int")
        return rounds(min(self.max_considered, num_actions), budget)

    def schedule(self, num_actions: int, budget: int | Array) -> np.ndarray:
        """`[legal actions, simulation]`: how often the action to visit has been visited before."""
        widest = self.rounds(num_actions, budget)
        table = []
        for legal in range(min(self.max_considered, num_actions) + 1):
            if self.waves:
                table.append(_fill_waves(widest, max(legal, 1)))
            else:
                widths = self.rounds(legal, budget)
                table.append([due for due, width in enumerate(widths) for _ in range(width)])
        return np.array(table, np.int32)


def _fill_waves(widths: tuple[int, ...], legal: int) -> list[int]:
    due: list[int] = []
    done = 0
    for width in widths:
        survivors = min(width, legal)
        # A child cannot be searched below before the model has evaluated it.
        repeats = width // survivors if done else 1
        due += [done + repeat for repeat in range(repeats) for _ in range(survivors)]
        due += [_IDLE] * (width - repeats * survivors)
        done += repeats
    return due


def halving_score(root: Root, qtransform: QTransform) -> Array:
    # The floor keeps a legal action with no prior ahead of those that are not due.
    return jnp.maximum(root.noise + root.logits + qtransform(root), -1e9)
