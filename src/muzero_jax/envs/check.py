"""Explains what is wrong with an environment, before training on it."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import PyTree, Spec, TimeStep
from muzero_jax.envs import gymnasium, own
from muzero_jax.envs.action_spaces import ActionCodec
from muzero_jax.envs.config import Own

_GYMNASIUM_EPISODES, _GYMNASIUM_STEPS = 3, 40
_RETRACES = 2
_NOT_TRACEABLE = (
    jax.errors.JAXTypeError,
    jax.errors.JAXIndexError,
    jax.errors.UnexpectedTracerError,
)


def check_env(env: Any, config: Own = Own()) -> Spec:
    """Plays a few short random episodes, and raises a `UsageError` at the first fault.

    `env` is anything that `train` takes as `env`, or a Gymnasium id.
    """
    max_steps = config.max_steps
    with _users_code("Making the environment"):
        source = (
            gymnasium.registered(env) if isinstance(env, str) else own.recognise(env, max_steps)
        )
        if isinstance(source, own.OwnGame):
            spec = source.spec
        else:
            spec = gymnasium.factory_task(source, config).spec
    if isinstance(source, own.OwnGame):
        _check_spec(spec)
        _check_game_types(source)
        _check_game_play(source)
    else:
        with contextlib.closing(source()) as made:
            _check_gymnasium(made, spec)
    return spec


@contextlib.contextmanager
def _users_code(what: str) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        if isinstance(error, _NOT_TRACEABLE):
            raise UsageError(
                f"{what} failed under `jax.jit` and `jax.vmap`. Use `jax.numpy` for NumPy and "
                f"`jnp.where` for `if`, and keep no state on `self`. {cause}"
            ) from error
        raise UsageError(f"{what} raised {cause}") from error


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise UsageError(message)


def _require_finite(values: PyTree, what: str) -> None:
    with np.errstate(over="ignore"):
        finite = all(np.isfinite(np.asarray(x, np.float32)).all() for x in jax.tree.leaves(values))
    _require(finite, f"{what} holds NaN or infinity, which would spread to the network. Clip it.")


def _require_a_move(legal: np.ndarray, spec: Spec, method: str) -> None:
    _require(
        all(part.any(-1).all() for part in own.by_factor(spec, legal)),
        f"After `{method}` no action is legal, but the episode goes on. End it, or add a pass.",
    )


# JAX games


def _check_spec(spec: Spec) -> None:
    obs = spec.observation
    parts = jax.tree.leaves(obs) if isinstance(obs, dict) else [obs]
    _require(
        parts and all(isinstance(part, jax.ShapeDtypeStruct) for part in parts),
        "`spec.observation` must be a `jax.ShapeDtypeStruct(shape, dtype)` or a dictionary of "
        f"them, not {obs!r}.",
    )
    shape: tuple[int, ...] = () if isinstance(obs, dict) else obs.shape
    if spec.scalar_planes is not None:
        _require(
            len(shape) == 3 and all(0 <= plane < shape[2] for plane in spec.scalar_planes),
            f"`spec.scalar_planes` must number planes of a [rows, columns, planes] observation, "
            f"but is {spec.scalar_planes} for {_describe(obs)}.",
        )
    if spec.action_grid is not None:
        grid = np.asarray(spec.action_grid)
        _require(
            grid.ndim == 3 and len(shape) in (2, 3) and grid.shape[:2] == shape[:2],
            "`spec.action_grid` must be [rows, columns, planes] over the observation's board, but "
            f"has shape {grid.shape} for {_describe(obs)}.",
        )
        placed = grid[grid != -1]
        _require(
            grid.dtype.kind in "iu"
            and np.isin(placed, np.arange(spec.num_actions)).all()
            and len(np.unique(placed)) == len(placed),
            f"`spec.action_grid` must hold integers from 0 to {spec.num_actions - 1}, each at most "
            "once, and -1 elsewhere.",
        )


def _describe(tree: PyTree) -> str:
    return str(jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", tree)).replace("'", "")


def _require_alike(found: PyTree, wanted: PyTree, what: str, source: str) -> None:
    found_parts, found_structure = jax.tree.flatten_with_path(found)
    wanted_parts, wanted_structure = jax.tree.flatten(wanted)
    _require(
        found_structure == wanted_structure,  # type: ignore[operator]
        f"{what} is {_describe(found)}, but {source} {_describe(wanted)}. Make them agree.",
    )
    for (path, a), b in zip(found_parts, wanted_parts, strict=True):
        where = f" at `{jax.tree_util.keystr(path)}`" if path else ""
        _require(
            (a.shape, a.dtype) == (b.shape, b.dtype),
            f"{what} is {_describe(a)}{where}, but {source} {_describe(b)}. Make them agree.",
        )


def _check_game_types(game: own.OwnGame) -> None:
    def traced(method: str, *args: Any) -> TimeStep:
        with _users_code(f"`{method}`"):
            step = jax.eval_shape(getattr(game.rules, method), *args)
        _require(
            isinstance(step, TimeStep),
            f"`{method}` must return a `TimeStep`, not {type(step).__name__}.",
        )
        _require_alike(
            step.obs, game.spec.observation, f"The observation from `{method}`", "the spec says"
        )
        mask = jax.ShapeDtypeStruct((game.spec.num_actions,), bool)
        _require_alike(step.legal, mask, f"`legal` from `{method}`", "the spec calls for")
        for field in ("reward", "discount", "first", "last"):
            value = getattr(step, field)
            _require(
                getattr(value, "shape", None) == (),
                f"`{field}` from `{method}` must be a scalar, not {_describe(value)}.",
            )
        return step

    key = jax.random.key(0)
    start = traced("reset", key)
    action = jax.ShapeDtypeStruct(game.spec.action_shape, np.int32)
    after = traced("step", start.game, key, action)
    _require_alike(after.game, start.game, "`game` from `step`", "`reset` gives")
    if game.lists_outcomes:
        odds = jax.ShapeDtypeStruct((game.num_outcomes,), np.float32)
        with _users_code("`odds`"):
            found = jax.eval_shape(game.odds, start.game, action)
        _require_alike(found, odds, "The result of `odds`", "`num_outcomes` calls for")
        after = traced("resolve", start.game, key, action, jax.ShapeDtypeStruct((), np.int32))
        _require_alike(after.game, start.game, "`game` from `resolve`", "`reset` gives")


def _check_game_play(game: own.OwnGame) -> None:
    def require_pure(method: str, a: TimeStep, b: TimeStep, rows: np.ndarray) -> None:
        _require(
            own.same_rows(a, b, rows),
            f"`{method}` is not pure: the same key gave different results. Draw random numbers "
            "from `key` with `jax.random`, and keep all state in `TimeStep.game`.",
        )

    keys, everyone = own.trial_keys(0), np.ones(own.EPISODES, bool)
    with _users_code("`reset`"):
        resets = _compilations(game.reset, keys)
        start = resets[0](keys)
        _check_rows(start, everyone, game.spec, "reset")
        for reset in resets:
            require_pure("reset", start, reset(keys), everyone)
    with _users_code("`step`"):
        actions = np.zeros((own.EPISODES, *game.spec.action_shape), np.int32)
        steps = _compilations(game.step, start.game, keys, actions)
        for move in own.play_randomly(start, steps[0], game.spec):
            _check_rows(move.result, move.playing, game.spec, "step")
            for step in steps:
                again = step(move.game, move.keys, move.action)
                require_pure("step", move.result, again, move.playing)


def _compilations(function: Callable[..., TimeStep], *args: Any) -> list[Callable[..., TimeStep]]:
    """Each distinct program from a few traces. Python's side effects show only between traces."""
    traces = [jax.jit(jax.vmap(lambda *a: function(*a))).lower(*args) for _ in range(1 + _RETRACES)]
    return [trace.compile() for trace in {trace.as_text(): trace for trace in traces}.values()]


def _check_rows(step: TimeStep, rows: np.ndarray, spec: Spec, method: str) -> None:
    step = jax.tree.map(lambda x: np.asarray(x)[rows], step._replace(game=None))
    _require_finite(step.obs, f"The observation from `{method}`")
    _require_finite(step.reward, f"The reward from `{method}`")
    if method == "reset":
        _require(step.first.all(), "`reset` must return `first=True`.")
        _require(not step.last.any(), "`reset` must return `last=False`.")
        _require((step.discount == 1).all(), "`reset` must return `discount=1`.")
    else:
        _require(not step.first.any(), "`step` must return `first=False`, and never start anew.")
    for discount in np.unique(step.discount):
        _require(
            discount in (1, 0, -1),
            f"`discount` is {discount:g}, but must be +1 if the same player moves next, -1 if the "
            "opponent does, and 0 on termination. Gamma belongs in the configuration.",
        )
        _require(
            discount != -1 or spec.num_players == 2,
            "`discount` is -1, which passes the turn to an opponent, but the game has one player. "
            "Return +1, or set `num_players=2`.",
        )
    legal = np.asarray(step.legal[~step.last])
    _require_a_move(legal, spec, method)
    most = legal.sum(-1).max(initial=0)
    _require(
        spec.max_legal is None or most <= spec.max_legal,
        f"A position has {most} legal actions, but `spec.max_legal` is {spec.max_legal}. Raise it, "
        "or leave it out.",
    )
    if spec.scalar_planes is not None:
        planes = list(spec.scalar_planes)
        scalars, others = step.obs[..., planes], np.delete(step.obs, planes, axis=-1)
        _require(
            (scalars == scalars[:, :1, :1]).all() and np.isin(others, (0, 1)).all(),
            "`spec.scalar_planes` promises that those planes are each filled with one number and "
            f"that the rest are 0 or 1, but not so after `{method}`. Correct it, or leave it out.",
        )


# Gymnasium. Its own checker only warns of NaN and of the old `step`, and refuses harmless things
# such as float64 in a float32 space.


def _check_gymnasium(env: Any, spec: Spec) -> None:
    from gymnasium.utils.env_checker import data_equivalence

    parameters = inspect.signature(env.unwrapped.reset).parameters
    _require(
        "seed" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values()),
        "`reset` takes no seed. Define `reset(self, *, seed=None, options=None)`, and call "
        "`super().reset(seed=seed)` in it.",
    )
    for seed in range(_GYMNASIUM_EPISODES):
        episode = _gymnasium_episode(env, spec, seed)
        _require(
            (env.spec and env.spec.nondeterministic)
            or data_equivalence(episode, _gymnasium_episode(env, spec, seed)),
            "The same seed and actions gave different episodes. Call `super().reset(seed=seed)` in "
            "`reset` and draw from `self.np_random`. If the environment cannot be seeded, register "
            "it with `nondeterministic=True`.",
        )


def _gymnasium_episode(env: Any, spec: Spec, seed: int) -> list[PyTree]:
    rng = np.random.default_rng(seed)
    encode = gymnasium.encoder(env.observation_space)
    codec = ActionCodec.of(env.action_space, max(spec.factors or [2]))
    with _users_code("`reset`"):
        result = env.reset(seed=seed)
    _require(
        isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict),
        "`reset` must return `(observation, info)`, where `info` is a dictionary.",
    )
    obs, info = result
    _check_observation(obs, env.observation_space, "reset")
    mask = _checked_mask(env, obs, info, spec, "reset")
    masked, episode = mask is not None, [encode(obs)]
    for _ in range(min(spec.max_steps, _GYMNASIUM_STEPS)):
        action = own.random_moves(rng, spec, np.ones(spec.num_actions) if mask is None else mask)
        obs, reward, over, info = _checked_step(env, codec.native(action))
        episode.append((encode(obs), reward, over))
        if over:
            break
        mask = _checked_mask(env, obs, info, spec, "step")
        _require(
            (mask is not None) == masked,
            "The action mask is sometimes missing. Give it after `reset` and after every `step`.",
        )
    return episode


def _checked_step(env: Any, action: Any) -> tuple[Any, float, bool, dict[str, Any]]:
    form = (
        "`step` must return `(observation, reward, terminated, truncated, info)`. Split Gym's old "
        "`done` into `terminated`, for a real end, and `truncated`, for a time limit."
    )
    with _users_code("`step`"):
        try:
            result = env.step(action)
        except ValueError as error:
            # A wrapper meets the old form first.
            if "(expected 5, got 4)" in str(error):
                raise UsageError(form) from error
            raise
    _require(isinstance(result, tuple) and len(result) == 5, form)
    obs, reward, terminated, truncated, info = result
    _check_observation(obs, env.observation_space, "step")
    for name, value in {"reward": reward, "terminated": terminated, "truncated": truncated}.items():
        _require(
            np.ndim(value) == 0 and _is_numeric(value),
            f"`{name}` from `step` must be a scalar, not {value!r}.",
        )
    _require_finite(reward, "The reward from `step`")
    _require(isinstance(info, dict), "`info` from `step` must be a dictionary.")
    return obs, float(reward), bool(terminated or truncated), info


def _is_numeric(value: Any) -> bool:
    return np.asarray(value).dtype.kind in "biuf"


def _check_observation(obs: Any, space: Any, method: str) -> None:
    from gymnasium import spaces

    for path, leaf in gymnasium.leaf_spaces(space).items():
        what = f"`observation{''.join(f'[{key!r}]' for key in path)}` from `{method}`"
        try:
            value = np.asarray(gymnasium.part_at(obs, path))
        except (LookupError, TypeError, ValueError) as error:
            raise UsageError(f"{what} is missing or ragged. Its space is {leaf}.") from error
        _require(
            _is_numeric(value) and value.shape == leaf.shape,
            f"{what} is {_describe(value)}, but its space is {leaf}. Make them agree.",
        )
        _require_finite(value, what)
        # Nothing reads a `Box`'s bounds, and another dtype matters only if casting loses something.
        cast = value.astype(leaf.dtype)
        _require(
            (leaf.dtype.kind == "f" or (cast == value).all())
            and (isinstance(leaf, spaces.Box) or leaf.contains(cast)),
            f"{what} holds values that its space, {leaf}, cannot. Make them agree.",
        )


def _checked_mask(env: Any, obs: Any, info: Any, spec: Spec, method: str) -> np.ndarray | None:
    with _users_code("`action_masks`"):
        given = gymnasium.action_mask(env, obs, info)
        if given is None:
            return None
        mask = np.asarray(given)
    _require(
        mask.shape == (spec.num_actions,) and _is_numeric(mask) and np.isin(mask, (0, 1)).all(),
        f"The action mask after `{method}` must have a 0 or 1 for each of the {spec.num_actions} "
        f"actions, but is {np.array2string(mask, threshold=10)}.",
    )
    _require_a_move(mask, spec, method)
    return mask
