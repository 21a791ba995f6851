"""The records that flow from environment to learner, and the protocols of what handles them.

Row t holds observation t, the decision made there, and the reward and discount that this decision
caused. Values and rewards belong to the player who moves at t. The discount is +1 if that player
moves again, -1 if the opponent does, and 0 on termination; gamma stays separate. An episode's final
observation has a `last` row of its own, whose decision is void, and the reset comes one step later.
"""

import dataclasses
from typing import Any, NamedTuple, Protocol

import mctx
from jax import Array

PyTree = Any


@dataclasses.dataclass(frozen=True)
class Spec:
    observation_shape: tuple[int, ...]
    num_actions: int
    num_players: int
    max_steps: int  # decisions in the longest episode


class TimeStep(NamedTuple):
    obs: Array
    legal: Array
    reward: Array  # of the arriving move, for the player who made it
    discount: Array  # of the arriving move
    first: Array
    last: Array
    game: PyTree | None  # the simulator's state, where there is one


class Decision(NamedTuple):
    action: Array
    policy: Array
    value: Array


class Step(NamedTuple):
    """A row of replay."""

    obs: Array
    legal: Array
    last: Array
    action: Array
    policy: Array
    value: Array
    reward: Array
    discount: Array


class Exploration(NamedTuple):
    """When a player is given one, its search adds noise at the root."""

    temperature: Array  # [B]; at 0 the search's own choice is played


class Game(Protocol):
    """Pure rules for one game, which a search can fork."""

    @property
    def spec(self) -> Spec: ...
    def reset(self, key: Array) -> TimeStep: ...
    def step(self, game: PyTree, key: Array, action: Array) -> TimeStep: ...


class Env(Protocol):
    """A batch of episodes. The step after a `last` one ignores its action and starts anew."""

    @property
    def spec(self) -> Spec: ...
    def reset(self, key: Array) -> tuple[PyTree, TimeStep]: ...
    def step(self, state: PyTree, key: Array, action: Array) -> tuple[PyTree, TimeStep]: ...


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
    def targets(self, key: Array, rows: Step) -> PyTree: ...
    def loss(self, params: PyTree, targets: PyTree) -> tuple[Array, dict[str, Array]]: ...
