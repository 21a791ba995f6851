"""Everything that follows from the choice of environment."""

import dataclasses
from collections.abc import Callable
from typing import Any

from jax import Array

from muzero_jax.core.sharding import Shards
from muzero_jax.core.types import Chance, Env, Game, PyTree, Spec, TimeStep
from muzero_jax.envs.auto_reset import AutoReset
from muzero_jax.envs.history import WithHistory
from muzero_jax.envs.hosts.action_spaces import ActionCodec
from muzero_jax.envs.hosts.pool import Open, Pool
from muzero_jax.envs.symmetries import Symmetries


@dataclasses.dataclass(frozen=True)
class Task:
    name: str
    spec: Spec
    game: Game | None = None  # where the rules are known
    host: Open | None = None  # where episodes are played outside JAX
    training_host: Open | None = None  # where training differs from evaluation
    symmetries: Symmetries | None = None
    random_start: int = 0
    chance: Chance | None = None  # where a move may have several outcomes
    masked: bool = False  # some actions are known to be illegal at times
    hidden: bool = False  # the game's state holds secrets, which a search on the rules would read
    largest_reward: float = 1.0  # that play is known to reach, and so that values must hold
    # One random game from each of some positions, where there is a faster way than `game.step`.
    playout: Callable[[Array, TimeStep], Array] | None = None
    # From an observation as the environment's own library gives it, to `spec.observation`.
    encode: Callable[[Any], PyTree] = lambda observation: observation
    codec: ActionCodec | None = None  # where that library has actions of its own
    baselines: tuple[float, float] | None = None  # the scores of random play and of a human

    @property
    def uncertain(self) -> bool:
        return self.chance is not None or self.hidden

    def env(
        self,
        size: int,
        training: bool = False,
        groups: int = 1,
        history: int = 1,
        shards: Shards = Shards(),
    ) -> Env:
        env = self._frames(size, training, groups, shards)
        return env if history == 1 else WithHistory(env, history)

    def _frames(self, size: int, training: bool, groups: int, shards: Shards) -> Env:
        host = (self.training_host if training else None) or self.host
        if host is not None:
            return Pool(self.spec, host, size, groups, shards)
        assert self.game is not None
        return AutoReset(self.game, size, self.random_start if training else 0)
