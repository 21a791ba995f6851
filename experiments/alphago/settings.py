"""The pipeline's settings. The defaults suit 9x9 on two cores."""

import dataclasses
from typing import Annotated

from annotated_types import Ge, Gt, Le, Lt

from muzero_jax.core.settings import Count, Fraction, Natural, Positive, Settings
from muzero_jax.training.config import Learning


@dataclasses.dataclass(frozen=True)
class Fitting(Settings):
    iterations: Count
    learning: Learning


@dataclasses.dataclass(frozen=True)
class Reinforcing(Settings):
    iterations: Count = 200
    """Each plays a batch of games, and updates once on all of the learner's moves."""
    games: Count = 32
    test_games: Count = 400
    """Of each match against the supervised policy."""
    snapshot_every: Count = 25
    """Iterations between additions to the pool of opponents."""
    learning: Learning = Learning(
        updates=1,
        learning_rate=1e-3,
        warmup_updates=0,
        weight_decay=0.0,
        averaging=0.9,
    )
    """The games set the batch, so `batch_size` and `updates` are not read."""


@dataclasses.dataclass(frozen=True)
class Sampling(Settings):
    iterations: Annotated[int, Ge(2)] = 1440
    games: Count = 32
    """In each iteration, and each gives the value network one position."""


@dataclasses.dataclass(frozen=True)
class Matches(Settings):
    games: Count = 50
    """Of each search against the policy network."""
    simulations: Count = 128
    exploration: Positive = 2.5
    """c_puct, for values from -1 to 1."""
    mix: Fraction = 0.5
    """The rollouts' share of a leaf's value (lambda)."""


@dataclasses.dataclass(frozen=True)
class Pipeline(Settings):
    size: Annotated[int, Ge(5), Le(19)] = 9
    """Records of other sizes are left out."""
    komi: float = 7.5
    """In self-play and matches. Records give only moves, so they may have any."""
    seed: Natural = 0
    held_out: Annotated[float, Gt(0), Lt(1)] = 0.1
    """The share of the recorded games and of the self-play games that is kept for tests."""
    width: Count = 32
    """Filters in each layer of the networks."""
    layers: Count = 8
    network_moves: Annotated[float, Gt(0), Le(2)] = 0.9
    """Networks play so many moves of a training game for each point. Rollouts then score it."""
    supervised: Fitting = Fitting(
        400, Learning(batch_size=128, learning_rate=4e-3, final_rate=0.02)
    )
    rollout: Fitting = Fitting(100, Learning(batch_size=1024, learning_rate=0.05, final_rate=0.02))
    reinforce: Reinforcing = Reinforcing()
    positions: Sampling = Sampling()
    value: Fitting = Fitting(240, Learning(batch_size=128, learning_rate=6e-3, final_rate=0.02))
    search: Matches = Matches()
