"""Whole steps of self-play, with real games and networks: the root, the search and the move."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from muzero_jax import search
from muzero_jax.agents.config import Zero
from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.bench.measure import Workload
from muzero_jax.bench.workloads import model_calls
from muzero_jax.core.actions import random_legal
from muzero_jax.envs.auto_reset import AutoReset
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.config import Board, GameName
from muzero_jax.networks.config import Architecture
from muzero_jax.search.mctx_engine import widening

_SIMULATIONS = 32
_GAMES: list[tuple[GameName, int, Architecture]] = [
    ("connect_four", 256, Architecture(layers="dense", width=128, blocks=2)),
    ("go_9x9", 32, Architecture(layers="conv", width=32, blocks=2)),
    ("chess", 16, Architecture(layers="conv", width=32, blocks=2)),
]


def self_play_workloads() -> Iterator[Workload]:
    for name, batch_size, architecture in _GAMES:
        task = make_task(Board(name))
        assert task.game is not None
        env = AutoReset(task.game, batch_size)
        for title, config in (
            ("MuZero", Zero("learned", architecture)),
            ("AlphaZero", Zero("rules", architecture)),
        ):
            yield _workload(
                f"{title} {name} B={batch_size}",
                env,
                ZeroAgent(config, task, _SIMULATIONS),
            )


def _workload(name: str, env: AutoReset, agent: ZeroAgent) -> Workload:
    model = agent.model

    @jax.jit
    def prepare(key: Array) -> tuple[Any, Array, Any]:
        # A fresh network's outputs are all zero, which would make every choice a tie.
        leaves, structure = jax.tree.flatten(agent.init(key))
        noise = jax.random.normal(key, (max(x.size for x in leaves),))
        params = jax.tree.unflatten(
            structure,
            [x + 0.1 * noise[: x.size].reshape(x.shape) * jnp.all(x == 0) for x in leaves],
        )

        def move(tables: Any, key: Array) -> tuple[Any, None]:
            return env.step(tables, key, random_legal(key, tables.playing.legal))[0], None

        return params, key, jax.lax.scan(move, env.reset(key)[0], jax.random.split(key, 4))[0]

    def step(
        policy: Callable[..., Any], recurrent_fn: Any, params: Any, key: Array, tables: Any
    ) -> Any:
        root = model.root(params, key, tables.playing)
        found = policy(params, key, root, recurrent_fn, _SIMULATIONS, ~tables.playing.legal)
        visits = found.search_tree.summary().visit_counts
        return visits, found.action_weights, env.step(tables, key, found.action)

    def model_alone(params: Any, key: Array, tables: Any) -> Any:
        return model_calls(
            params, key, model.root(params, key, tables.playing), model.step, _SIMULATIONS
        )

    ours = functools.partial(step, search.gumbel_muzero_policy, model.step)
    # mctx knows no legal moves below the root, so its model must mask the logits.
    theirs = functools.partial(step, mctx.gumbel_muzero_policy, widening(model.step))
    return Workload(
        name, env.size * _SIMULATIONS, prepare(jax.random.key(0)), ours, theirs, model_alone
    )
