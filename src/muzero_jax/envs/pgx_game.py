"""An environment in pgx's style as a `Game`."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Spec, TimeStep

# A game that somebody else referees always leaves a search this many moves before our cap.
ROOM = 112


# Compared by identity, since a user's class need not be hashable.
@dataclasses.dataclass(frozen=True, eq=False)
class PgxGame:
    """It does not check moves. Callers take them from `TimeStep.legal`."""

    env: Any  # has pgx's `init`, `step` and `num_players`
    max_steps: int
    _: dataclasses.KW_ONLY
    # Leaves the observation and the mask out of the state, of which a search stores one per node.
    # Only for an environment whose step reads neither.
    lean: bool = False
    # Passed on to `Spec`.
    action_grid: np.ndarray | None = None
    max_legal: int | None = None
    scalar_planes: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if self.env.num_players not in (1, 2):
            raise UsageError(
                f"{type(self.env).__name__} has {self.env.num_players} players. "
                "Choose a game for one or two."
            )

    @functools.cached_property
    def _shapes(self) -> Any:
        return jax.eval_shape(lambda: self.env.init(jax.random.key(0)))

    @functools.cached_property
    def spec(self) -> Spec:
        return Spec(
            jax.tree.map(
                lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), self._shapes.observation
            ),
            len(self._shapes.legal_action_mask),
            self.env.num_players,
            self.max_steps,
            self.action_grid,
            self.max_legal,
            self.scalar_planes,
        )

    def reset(self, key: Array) -> TimeStep:
        return self.start(self.env.init(key))

    def start(self, state: Any) -> TimeStep:
        """The first step of an episode that begins in this state of the environment."""
        return self._time_step(state, jnp.float32(0), jnp.float32(1), first=True)

    def step(self, game: Any, key: Array, action: Array) -> TimeStep:
        return self._outcome(game, self.env.step(self._filled(game), action, key))

    # Go, chess and shogi are also played under other referees. Their environments have `set_up`,
    # `move` (a step that ignores earlier endings) and `wind_back`.

    def begin(self, start: Any, komi: Any = None) -> TimeStep:
        """The first step from a set-up, or from the usual start if that is None."""
        state = self.env.init(jax.random.key(0))
        if komi is not None and hasattr(state, "_komi"):
            state = state.replace(_komi=jnp.asarray(komi, jnp.float32))
        if start is None:
            return self.start(state)
        state = self.env.set_up(state, *map(jnp.asarray, start))
        return self.start(self._reopened(state))._replace(last=state.terminated)

    def follow(self, game: Any, action: Array) -> TimeStep:
        """A step after which play can go on, though its flags report our own endings."""
        if not hasattr(self.env, "wind_back"):
            return self.step(game, jax.random.key(0), action)
        moves = game._step_count + 1  # unlike the rules' own count, it is never wound back
        state = self._filled(game).replace(_step_count=moves)
        after = self.env.move(state, action, moves >= self.max_steps)
        ruling, ready = self._outcome(game, after), self.start(self._reopened(after))
        return ruling._replace(obs=ready.obs, legal=ready.legal, game=ready.game)

    def _reopened(self, state: Any) -> Any:
        stuck = ~state.legal_action_mask.any()
        state = self.env.wind_back(state)
        return state.replace(
            observation=self.env.observe(state),
            legal_action_mask=state.legal_action_mask | stuck,  # as at any of pgx's endings
            terminated=stuck,
        )

    def _filled(self, game: Any) -> Any:
        if not self.lean:
            return game
        return game.replace(
            observation=jax.tree.map(jnp.zeros_like, self._shapes.observation),
            legal_action_mask=jnp.ones_like(self._shapes.legal_action_mask),
        )

    def _outcome(self, before: Any, after: Any) -> TimeStep:
        turn = jnp.where(after.current_player == before.current_player, 1, -1)
        discount = jnp.where(after.terminated, 0, turn)
        return self._time_step(after, after.rewards[before.current_player], discount, first=False)

    def _time_step(self, state: Any, reward: Array, discount: Array, first: bool) -> TimeStep:
        return TimeStep(
            obs=state.observation,
            legal=state.legal_action_mask,
            reward=reward.astype(jnp.float32),
            discount=discount.astype(jnp.float32),
            first=jnp.bool_(first),
            last=state.terminated | state.truncated,
            game=state.replace(observation=None, legal_action_mask=None) if self.lean else state,
        )
