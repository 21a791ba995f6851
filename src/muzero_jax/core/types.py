"""The records that flow from environment to learner, and the protocols of what handles them.

Row t holds observation t, the decision made there, and the reward and discount that this decision
caused. Values and rewards belong to the player who moves at t. The discount is +1 if that player
moves again, -1 if the opponent does, and 0 on termination; gamma stays separate. An episode's final
observation has a `last` row of its own, whose decision is void, and the reset comes one step later.
A discount of 0 on which no `last` row follows, such as a lost life, ends the return alone.
"""

import dataclasses
from typing import Any, NamedTuple, Protocol

import mctx
import numpy as np
from jax import Array

PyTree = Any
RESIGN = -1  # an action of any game for two


@dataclasses.dataclass(frozen=True, eq=False)
class Spec:
    observation: PyTree  # one step's `jax.ShapeDtypeStruct`, or a dictionary of them
    num_actions: int
    num_players: int
    max_steps: int  # an episode that has had this many decisions is cut off
    # Where moves lie on the board: the action at each [row, column, plane] of the observation, or
    # -1. Actions that are left out, such as a pass, lie nowhere.
    action_grid: np.ndarray | None = None
    # These two promises let replay pack its rows.
    max_legal: int | None = None  # no position has more legal actions
    # The observation is 0 or 1, but for these planes, which are each filled with one number.
    scalar_planes: tuple[int, ...] | None = None
    # An action is a choice for each of these factors, whose sizes add up to `num_actions`.
    factors: tuple[int, ...] | None = None

    @property
    def action_shape(self) -> tuple[int, ...]:
        return () if self.factors is None else (len(self.factors),)


class TimeStep(NamedTuple):
    obs: PyTree
    legal: Array
    reward: Array  # of the arriving move, for the player who made it
    discount: Array  # of the arriving move
    first: Array
    last: Array
    game: PyTree | None  # the simulator's state, where there is one

    @classmethod
    def showing(cls, obs: PyTree, legal: Any) -> TimeStep:
        """A batch in mid-episode, of which only the observations and masks are known."""
        zero: Any = np.zeros(len(legal), np.float32)
        return cls(obs, legal, zero, zero + 1, zero > 0, zero > 0, None)


class History(NamedTuple):
    """An observation made of an episode's latest ones, oldest first along the axis after the batch.

    Before the episode's start, frames are zero and actions are -1.
    """

    frames: PyTree
    actions: Array  # the one that led to each frame


class Decision(NamedTuple):
    action: Array
    policy: Array
    value: Array


class Step(NamedTuple):
    """A row of replay."""

    obs: PyTree
    legal: Array
    last: Array
    action: Array
    policy: Array
    value: Array
    reward: Array
    discount: Array

    @property
    def settled(self) -> Array:
        """Last rows whose value is a known result, as after a recorded resignation."""
        return self.last & (self.discount == 0)


class Batch(NamedTuple):
    rows: Step  # [B, T] windows
    age: Array  # [B] environment steps taken since the first row
    weight: Array  # [B] makes up for priorities


class Exploration(NamedTuple):
    """When a player is given one, its search adds noise at the root."""

    temperature: Array  # [B]; at 0 the search's own choice is played


class Game(Protocol):
    """Pure rules for one game, which a search can fork."""

    @property
    def spec(self) -> Spec: ...
    def reset(self, key: Array) -> TimeStep: ...
    def step(self, game: PyTree, key: Array, action: Array) -> TimeStep: ...


class Chance(Protocol):
    """A game's step in two parts, so that a search can average over what follows a move."""

    @property
    def spec(self) -> Spec: ...
    @property
    def num_outcomes(self) -> int: ...
    def odds(self, game: PyTree, action: Array) -> Array: ...
    def resolve(self, game: PyTree, key: Array, action: Array, outcome: Array) -> TimeStep: ...


class Env(Protocol):
    """A batch of episodes. The step after a `last` one ignores its action and starts anew."""

    @property
    def spec(self) -> Spec: ...
    def reset(self, key: Array) -> tuple[PyTree, TimeStep]: ...
    def step(self, state: PyTree, key: Array, action: Array) -> tuple[PyTree, TimeStep]: ...
    def send(self, group: Array, action: Array) -> None:
        """Gives notice of the next step's actions for a part of the batch, which may start now."""


class Network(Protocol):
    """A Flax module with the methods `represent`, `dynamics` and `predict`."""

    def apply(self, *args: Any, **kwargs: Any) -> Any: ...


class Model(Protocol):
    def root(self, params: PyTree, key: Array, step: TimeStep) -> mctx.RootFnOutput: ...
    def step(
        self, params: PyTree, key: Array, action: Array, embedding: PyTree
    ) -> tuple[mctx.RecurrentFnOutput, PyTree]: ...


class Player(Protocol):
    def act(
        self, params: PyTree, key: Array, step: TimeStep, explore: Exploration | None
    ) -> Decision: ...


class Agent(Player, Protocol):
    @property
    def window(self) -> dict[str, int]:
        """How many consecutive rows of each field of `Step` one sample needs."""

    def init(self, key: Array) -> PyTree: ...
    def targets(
        self, params: PyTree, target_params: PyTree, key: Array, batch: Batch, updates: Array
    ) -> PyTree: ...
    def loss(self, params: PyTree, targets: PyTree) -> tuple[dict[str, Array], Array]:
        """Each sample's losses, whose total is under "loss", and the error of its value."""
