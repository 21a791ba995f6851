"""How an agent searches and what it learns."""

import dataclasses
from typing import Literal

from muzero_jax.core.settings import Count, Fraction, NonNegative, Positive, Settings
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
class Zero(Settings):
    """MuZero and AlphaZero."""

    model: Literal["learned", "rules"] = "learned"
    """What the search plans with: MuZero's learned model, or the game's rules for AlphaZero."""
    network: Architecture = Architecture()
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
    """Steps before the value target bootstraps. None waits for the episode's end."""
    td_lambda: Fraction = 1.0
    """Below 1, search values along the way are mixed into the value target."""
    support: Count = 1
    """Value and reward have a bin for each integer from minus this to this."""
    squash_values: bool = False
    """Apply MuZero's square-root transform before binning."""
    value_weight: NonNegative = 1.0
