"""The environment that a script passes to `train`, as a `Task`."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.core.actions import Actions
from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Chance, Game, PyTree, Spec, TimeStep
from muzero_jax.envs.chance import SampledChance
from muzero_jax.envs.config import Own
from muzero_jax.envs.hosts.gymnasium import Factory, factory_task
from muzero_jax.envs.pgx_game import PgxGame
from muzero_jax.envs.task import Task

_WHAT_TO_PASS = (
    "Pass a JAX game (with `spec`, `reset` and `step`), a pgx-style environment (with `init`, "
    "`step` and `num_players`), or a function or class that makes a `gymnasium.Env`."
)
# The size of a trial by random play.
EPISODES, STEPS = 32, 200


def own_task(env: Any, config: Own) -> Task:
    source = recognise(env, config.max_steps)
    if not isinstance(source, OwnGame):
        return factory_task(source, config)
    chance: Chance | None = None
    hidden = bool(getattr(source.rules, "hidden", False))
    if source.lists_outcomes:
        chance = source if source.num_outcomes > 1 else None
    elif _depends_on_key(source):
        chance = SampledChance(source)
    return Task(source.name, source.spec, game=source, chance=chance, hidden=hidden, masked=True)


@dataclasses.dataclass(frozen=True, eq=False)
class OwnGame:
    """A user's rules, with the types that the library's loops carry."""

    name: str
    spec: Spec
    rules: Any  # a `Game`, which may also be a `Chance`

    def reset(self, key: Array) -> TimeStep:
        return _tidy(self.rules.reset(key))

    def step(self, game: PyTree, key: Array, action: Array) -> TimeStep:
        return _tidy(self.rules.step(game, key, action))

    @property
    def lists_outcomes(self) -> bool:
        return all(hasattr(self.rules, name) for name in ("num_outcomes", "odds", "resolve"))

    @property
    def num_outcomes(self) -> int:
        return self.rules.num_outcomes

    def odds(self, game: PyTree, action: Array) -> Array:
        return jnp.asarray(self.rules.odds(game, action), jnp.float32)

    def resolve(self, game: PyTree, key: Array, action: Array, outcome: Array) -> TimeStep:
        return _tidy(self.rules.resolve(game, key, action, outcome))


def _tidy(step: TimeStep) -> TimeStep:
    step = jax.tree.map(_strongly_typed, step)
    last, discount = step.last.astype(bool), step.discount.astype(jnp.float32)
    return step._replace(
        # The last row is searched like any other, and a search needs a move.
        legal=step.legal | (last & ((discount == 0) | ~step.legal.any())),
        reward=step.reward.astype(jnp.float32),
        discount=discount,
        first=step.first.astype(bool),
        last=last,
    )


def _strongly_typed(value: Any) -> Array:
    array = jnp.asarray(value)
    return array.astype(array.dtype) if jax.typeof(array).weak_type else array


def recognise(env: Any, max_steps: int) -> OwnGame | Factory:
    import gymnasium

    if isinstance(env, str):
        raise UsageError(
            f"{env!r} is a name, which belongs in the configuration: for Gymnasium, "
            f"`env=Gymnasium({env!r})`. {_WHAT_TO_PASS}"
        )
    if isinstance(env, gymnasium.Env | gymnasium.vector.VectorEnv):
        raise UsageError(
            "Training makes its own copies of a Gymnasium environment. Pass its class, or a "
            "function that makes one, such as `lambda: gymnasium.make(id)`."
        )
    if isinstance(env, type) or (callable(env) and not hasattr(env, "step")):
        make, env = env, env()
        if isinstance(env, gymnasium.Env):
            env.close()
            return make
    return _own_game(env, max_steps)


def _own_game(env: Any, max_steps: int) -> OwnGame:
    name = type(env).__name__
    if hasattr(env, "observation_space") and not isinstance(getattr(env, "spec", None), Spec):
        raise UsageError(f"{name} is not a subclass of `gymnasium.Env`. {_WHAT_TO_PASS}")
    like_pgx = hasattr(env, "init") and not hasattr(env, "reset")
    needed = ("init", "step", "num_players") if like_pgx else ("spec", "reset", "step")
    if missing := [f"`{member}`" for member in needed if not hasattr(env, member)]:
        raise UsageError(f"{name} has no {' or '.join(missing)}. {_WHAT_TO_PASS}")
    if not like_pgx and not isinstance(env.spec, Spec):
        raise UsageError(f"{name}.spec must be an attribute or property that holds a `Spec`.")
    players = env.num_players if like_pgx else env.spec.num_players
    if players not in (1, 2):
        raise UsageError(
            f"{name} has {players} players. The search handles one, or two in a zero-sum game."
        )
    if like_pgx:
        name, env = str(getattr(env, "id", name)), PgxGame(env, max_steps)
    spec = env.spec
    for field in ("num_actions", "max_steps"):
        count = getattr(spec, field)
        if not isinstance(count, int | np.integer) or count < 1:
            raise UsageError(f"`spec.{field}` must be a positive integer, not {count!r}.")
    if spec.factors is not None and (sum(spec.factors) != spec.num_actions or players != 1):
        raise UsageError("`spec.factors` are for one player, and must add up to `num_actions`.")
    return OwnGame(name, dataclasses.replace(spec, max_steps=min(spec.max_steps, max_steps)), env)


class Move(NamedTuple):
    """One step of a batch of random episodes."""

    game: PyTree
    keys: Array
    action: np.ndarray
    result: TimeStep
    playing: np.ndarray  # the other rows have ended, and hold anything


def trial_keys(seed: int) -> Array:
    return jax.random.split(jax.random.key(seed), EPISODES)


def random_moves(rng: np.random.Generator, spec: Spec, legal: np.ndarray) -> np.ndarray:
    draws: Any = np.where(legal, rng.random(legal.shape), -1)
    return np.asarray(Actions.of(spec).best(draws))


def play_randomly(start: TimeStep, step: Callable[..., TimeStep], spec: Spec) -> Iterator[Move]:
    rng = np.random.default_rng(0)
    now, playing = start, np.ones(EPISODES, bool)
    for number in range(1, 1 + min(spec.max_steps, STEPS)):
        action = random_moves(rng, spec, np.asarray(now.legal))
        keys = trial_keys(number)
        game, now = now.game, step(now.game, keys, action)
        yield Move(game, keys, action, now, playing)
        playing = playing & ~np.asarray(now.last)
        if not playing.any():
            return


def same_rows(a: PyTree, b: PyTree, rows: np.ndarray) -> bool:
    def select(x: Array) -> np.ndarray:
        is_key = jnp.issubdtype(x.dtype, jax.dtypes.prng_key)
        return np.asarray(jax.random.key_data(x) if is_key else x)[rows]

    pairs = zip(jax.tree.leaves(a), jax.tree.leaves(b), strict=True)
    return all(np.array_equal(select(x), select(y), equal_nan=True) for x, y in pairs)


def _depends_on_key(game: Game) -> bool:
    step = jax.jit(jax.vmap(game.step))
    start = jax.jit(jax.vmap(game.reset))(trial_keys(0))
    moves = play_randomly(start, step, game.spec)
    return not all(
        same_rows(move.result, step(move.game, trial_keys(-number), move.action), move.playing)
        for number, move in enumerate(moves, 1)
    )
