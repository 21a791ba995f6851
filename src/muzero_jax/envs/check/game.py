"""Checks a game in JAX: its spec, its types, and then its rows in random play."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from muzero_jax.core.types import PyTree, Spec, TimeStep
from muzero_jax.envs import own
from muzero_jax.envs.check.requirements import (
    describe,
    require,
    require_a_move,
    require_finite,
    users_code,
)

_RETRACES = 2


def check_game(game: own.OwnGame) -> None:
    _check_spec(game.spec)
    _check_game_types(game)
    _check_game_play(game)


def _check_spec(spec: Spec) -> None:
    obs = spec.observation
    parts = jax.tree.leaves(obs) if isinstance(obs, dict) else [obs]
    require(
        parts and all(isinstance(part, jax.ShapeDtypeStruct) for part in parts),
        "`spec.observation` must be a `jax.ShapeDtypeStruct(shape, dtype)` or a dictionary of "
        f"them, not {obs!r}.",
    )
    shape: tuple[int, ...] = () if isinstance(obs, dict) else obs.shape
    if spec.scalar_planes is not None:
        require(
            len(shape) == 3 and all(0 <= plane < shape[2] for plane in spec.scalar_planes),
            f"`spec.scalar_planes` must number planes of a [rows, columns, planes] observation, "
            f"but is {spec.scalar_planes} for {describe(obs)}.",
        )
    if spec.action_grid is not None:
        grid = np.asarray(spec.action_grid)
        require(
            grid.ndim == 3 and len(shape) in (2, 3) and grid.shape[:2] == shape[:2],
            "`spec.action_grid` must be [rows, columns, planes] over the observation's board, but "
            f"has shape {grid.shape} for {describe(obs)}.",
        )
        placed = grid[grid != -1]
        require(
            grid.dtype.kind in "iu"
            and np.isin(placed, np.arange(spec.num_actions)).all()
            and len(np.unique(placed)) == len(placed),
            f"`spec.action_grid` must hold integers from 0 to {spec.num_actions - 1}, each at most "
            "once, and -1 elsewhere.",
        )


def _require_alike(found: PyTree, wanted: PyTree, what: str, source: str) -> None:
    found_parts, found_structure = jax.tree.flatten_with_path(found)
    wanted_parts, wanted_structure = jax.tree.flatten(wanted)
    require(
        found_structure == wanted_structure,  # type: ignore[operator]
        f"{what} is {describe(found)}, but {source} {describe(wanted)}. Make them agree.",
    )
    for (path, a), b in zip(found_parts, wanted_parts, strict=True):
        where = f" at `{jax.tree_util.keystr(path)}`" if path else ""
        require(
            (a.shape, a.dtype) == (b.shape, b.dtype),
            f"{what} is {describe(a)}{where}, but {source} {describe(b)}. Make them agree.",
        )


def _check_game_types(game: own.OwnGame) -> None:
    def traced(method: str, *args: Any) -> TimeStep:
        with users_code(f"`{method}`"):
            step = jax.eval_shape(getattr(game.rules, method), *args)
        require(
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
            require(
                getattr(value, "shape", None) == (),
                f"`{field}` from `{method}` must be a scalar, not {describe(value)}.",
            )
        return step

    key = jax.random.key(0)
    start = traced("reset", key)
    action = jax.ShapeDtypeStruct(game.spec.action_shape, np.int32)
    after = traced("step", start.game, key, action)
    _require_alike(after.game, start.game, "`game` from `step`", "`reset` gives")
    if game.lists_outcomes:
        odds = jax.ShapeDtypeStruct((game.num_outcomes,), np.float32)
        with users_code("`odds`"):
            found = jax.eval_shape(game.odds, start.game, action)
        _require_alike(found, odds, "The result of `odds`", "`num_outcomes` calls for")
        after = traced("resolve", start.game, key, action, jax.ShapeDtypeStruct((), np.int32))
        _require_alike(after.game, start.game, "`game` from `resolve`", "`reset` gives")


def _check_game_play(game: own.OwnGame) -> None:
    def require_pure(method: str, a: TimeStep, b: TimeStep, rows: np.ndarray) -> None:
        require(
            own.same_rows(a, b, rows),
            f"`{method}` is not pure: the same key gave different results. Draw random numbers "
            "from `key` with `jax.random`, and keep all state in `TimeStep.game`.",
        )

    keys, everyone = own.trial_keys(0), np.ones(own.EPISODES, bool)
    with users_code("`reset`"):
        resets = _compilations(game.reset, keys)
        start = resets[0](keys)
        _check_rows(start, everyone, game.spec, "reset")
        for reset in resets:
            require_pure("reset", start, reset(keys), everyone)
    with users_code("`step`"):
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
    require_finite(step.obs, f"The observation from `{method}`")
    require_finite(step.reward, f"The reward from `{method}`")
    if method == "reset":
        require(step.first.all(), "`reset` must return `first=True`.")
        require(not step.last.any(), "`reset` must return `last=False`.")
        require((step.discount == 1).all(), "`reset` must return `discount=1`.")
    else:
        require(not step.first.any(), "`step` must return `first=False`, and never start anew.")
    for discount in np.unique(step.discount):
        require(
            discount in (1, 0, -1),
            f"`discount` is {discount:g}, but must be +1 if the same player moves next, -1 if the "
            "opponent does, and 0 on termination. Gamma belongs in the configuration.",
        )
        require(
            discount != -1 or spec.num_players == 2,
            "`discount` is -1, which passes the turn to an opponent, but the game has one player. "
            "Return +1, or set `num_players=2`.",
        )
    legal = np.asarray(step.legal[~step.last])
    require_a_move(legal, spec, method)
    most = legal.sum(-1).max(initial=0)
    require(
        spec.max_legal is None or most <= spec.max_legal,
        f"A position has {most} legal actions, but `spec.max_legal` is {spec.max_legal}. Raise it, "
        "or leave it out.",
    )
    if spec.scalar_planes is not None:
        planes = list(spec.scalar_planes)
        scalars, others = step.obs[..., planes], np.delete(step.obs, planes, axis=-1)
        require(
            (scalars == scalars[:, :1, :1]).all() and np.isin(others, (0, 1)).all(),
            "`spec.scalar_planes` promises that those planes are each filled with one number and "
            f"that the rest are 0 or 1, but not so after `{method}`. Correct it, or leave it out.",
        )
