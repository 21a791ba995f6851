"""How an agent searches and what it learns."""

import dataclasses
import math
from typing import Literal

from muzero_jax.core.settings import Count, Fraction, Natural, NonNegative, Positive, Settings
from muzero_jax.networks.config import Architecture

Engine = Literal["compact", "mctx"]


@dataclasses.dataclass(frozen=True)
class Gumbel(Settings):
    """Sequential halving with Gumbel noise. It learns from few simulations."""

    considered_actions: Count = 16
    value_scale: Positive = 0.1
    """How much Q counts against the prior."""
    rescale_values: bool = True
    """Stretch each node's Q to [0, 1]."""
    waves: bool = False
    """One model call for each round of halving."""


@dataclasses.dataclass(frozen=True)
class Puct(Settings):
    """The MuZero paper's search."""

    c_init: NonNegative = 1.25
    dirichlet_fraction: Fraction = 0.25
    dirichlet_alpha: Positive = 0.3
    normalise: Literal["siblings", "tree"] = "siblings"
    """Scale Q by a node's own range, as mctx does, or by the whole tree's, as the paper does."""


@dataclasses.dataclass(frozen=True)
class Reanalyse(Settings):
    """Searching stored steps again, with a target network, for new policy and value targets."""

    share: Fraction = 0.0
    """Of each batch. The rest is fresh data, which keeps the targets that self-play gave it."""
    fresh_steps: Count | None = None
    """Fresh data comes from this many latest environment steps. None is all of replay."""
    target_period: Count = 200
    """Updates between copies of the weights to the target network."""
    bootstrap: Literal["network", "search"] = "network"
    """Whose value completes a return past the unrolled steps, which are all searched."""
    shorten_every: Count | None = None
    """Off-policy correction: returns lose a step for each so many environment steps of age."""
    search_value_age: Natural | None = None
    """Rows older than this many environment steps take the new search's value as their target."""
    search_value_start: Natural = 0
    """The update from which they do."""

    def count(self, batch_size: int) -> int:
        return math.ceil(self.share * batch_size)


@dataclasses.dataclass(frozen=True)
class Efficiency(Settings):
    """EfficientZero's additions to the learned model."""

    consistency_weight: NonNegative = 0.0
    """Of the loss that pulls each imagined state towards the real observation's."""
    projection_width: Count = 128
    """Of the layers through which they are compared."""
    prefix_width: Natural = 0
    """Of an LSTM that predicts running sums of rewards in place of rewards; 0 is none."""
    shift: Natural = 0
    """Training images move by up to this many pixels."""
    intensity: Fraction = 0.0
    """The deviation of the factor that scales a training image's brightness."""


@dataclasses.dataclass(frozen=True)
class Zero(Settings):
    """MuZero and AlphaZero."""

    model: Literal["learned", "rules"] = "learned"
    """What the search plans with: MuZero's learned model, or the game's rules for AlphaZero."""
    network: Architecture = Architecture()
    history: Count = 1
    """How many of the latest observations the network sees."""
    search: Gumbel | Puct = Gumbel()
    engine: Engine = "compact"
    """Whose implementation of the search runs."""
    simulations: Count = 32
    """For each move of self-play."""
    play_simulations: Count = 64
    """For each move of evaluation and analysis."""
    unroll: Count = 5
    """Steps of the learned model in each training sample."""
    gamma: Fraction = 1.0
    td_steps: Count | None = None
    """Steps before the value target bootstraps. None waits for the episode's end, up to 1,024."""
    td_lambda: Fraction = 1.0
    """Below 1, search values along the way are mixed into the value target."""
    support: Count = 1
    """Value and reward have a bin for each integer from minus this to this."""
    squash_values: bool = False
    """Apply MuZero's square-root transform before binning."""
    clip_rewards: bool = False
    """Learn from the signs of rewards. Logged returns are never clipped."""
    value_weight: NonNegative = 1.0
    reanalyse: Reanalyse = Reanalyse()
    efficiency: Efficiency = Efficiency()
