"""How an agent searches and what it learns."""

import dataclasses
import math
from typing import Annotated, ClassVar, Literal

from annotated_types import Ge, Le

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
class Stochastic(Settings):
    """Stochastic MuZero's afterstates and chance codes. With the rules, chance is always known."""

    outcomes: Natural = 0
    """Codes that chance can choose from after an action; 0 is a deterministic model."""


@dataclasses.dataclass(frozen=True)
class Sampling(Settings):
    """Sampled MuZero, for actions that are continuous, have several parts, or are very many."""

    actions: Annotated[int, Ge(0), Le(1024)] = 0
    """Drawn at each node; 0 searches every action."""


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
    prior_temperature: Positive = 1.0
    """In self-play and Reanalyse the root's logits are divided by this. Above 1, the policy learns
    to rank every move by its value, where it would otherwise grow ever surer of one."""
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
    stochastic: Stochastic = Stochastic()
    sampling: Sampling = Sampling()
    leaf_symmetry: bool = False
    """With the rules, show the network each position under a random symmetry of the board."""

    @property
    def target_period(self) -> int | None:
        return self.reanalyse.target_period if self.reanalyse.share else None

    @property
    def conflicts(self) -> dict[str, object]:
        """Messages, each with whether it applies."""
        search, reanalyse, extras = self.search, self.reanalyse, self.efficiency
        on_mctx, by_rules = self.engine == "mctx", self.model == "rules"
        codes = self.stochastic.outcomes
        return {
            "agent.history above 1 needs agent.model 'learned'": by_rules and self.history > 1,
            "agent.reanalyse needs agent.model 'learned'": by_rules and reanalyse.share,
            "Consistency, the value prefix and chance codes need agent.model 'learned'": by_rules
            and (extras.consistency_weight or extras.prefix_width or codes),
            "agent.leaf_symmetry needs agent.model 'rules'": self.leaf_symmetry and not by_rules,
            "agent.reanalyse needs agent.td_steps, to bound the rows that it reads": reanalyse.share
            and self.td_steps is None,
            "Reanalyse's shorten_every and search_value_age need a share above 0": (
                not reanalyse.share
                and (reanalyse.shorten_every, reanalyse.search_value_age) != (None, None)
            ),
            "agent.search.waves needs agent.engine 'compact'": on_mctx
            and isinstance(search, Gumbel)
            and search.waves,
            "agent.search.normalise 'tree' needs agent.engine 'compact'": on_mctx
            and isinstance(search, Puct)
            and search.normalise == "tree",
            "'board' layers predict one next board: with agent.stochastic use 'dense' or 'conv'": (
                codes and self.network.layers == "board"
            ),
            "agent.stochastic needs agent.engine 'compact'": codes and on_mctx,
            # The last would give an afterstate a value that does not depend on its action.
            "agent.stochastic cannot be combined with agent.sampling, the value prefix or "
            "Reanalyse's search_value_age": codes
            and (
                self.sampling.actions
                or extras.prefix_width
                or reanalyse.search_value_age is not None
            ),
        }


@dataclasses.dataclass(frozen=True)
class QLearning(Settings):
    """DQN, and tabular Q-learning."""

    kind: Literal["residual", "plain", "table"] = "residual"
    """AlphaZero's network; DQN's stem and one hidden layer; or a table, on one-hot observations."""
    network: Architecture = Architecture()
    history: Count = 1
    """How many of the latest observations the network sees."""
    gamma: Fraction = 0.99
    td_steps: Annotated[int, Ge(1), Le(1024)] = 1
    """Steps of real reward before the target bootstraps."""
    double: bool = False
    """The learning network picks the action whose value the target network gives."""
    target_period: Count = 100
    """Updates between copies of the weights to the target network."""
    error_clip: Positive | None = 1.0
    """Larger errors count as this in the gradient (Huber's loss)."""
    clip_rewards: bool = False
    """Learn from the signs of rewards. Logged returns are never clipped."""

    # It has no model, and so no search.
    model: ClassVar[str] = "none"
    simulations: ClassVar[int] = 0
    play_simulations: ClassVar[int] = 0
    reanalyse: ClassVar[Reanalyse] = Reanalyse()
