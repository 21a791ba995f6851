"""envpool's one-player tasks as a `Task`."""

import dataclasses
import functools
import math
import warnings
from typing import Any

import jax
import numpy as np

from muzero_jax.core.errors import UsageError, unknown
from muzero_jax.core.types import PyTree
from muzero_jax.envs.config import Atari, Envpool
from muzero_jax.envs.hosts.action_spaces import ActionCodec
from muzero_jax.envs.hosts.atari import atari_games, atari_task
from muzero_jax.envs.hosts.gymnasium import encoder, spec_of
from muzero_jax.envs.hosts.pool import Outcome
from muzero_jax.envs.task import Task

_THREADED_SIZE = 1000  # a task with smaller observations steps in microseconds


def envpool_task(config: Envpool) -> Task:
    import envpool  # slow to import

    name = config.name
    if name not in envpool.list_all_envs():
        raise unknown("envpool task", name, envpool.list_all_envs())
    if name.removesuffix("-v5") in atari_games():
        return atari_task(Atari(name, max_steps=config.max_steps))
    settings = envpool.make_spec(name).config
    if settings.max_num_players > 1:
        raise UsageError(f"{name} has several players. Use env:board, with env.source 'envpool'.")
    max_steps = min(config.max_steps, settings.max_episode_steps)
    sample = _Simulators(name, max_steps, config.bins, 1, [0])
    spec = spec_of(sample.pool, max_steps, config.bins)
    observation = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), sample.reset().obs
    )
    size = sum(math.prod(x.shape) for x in jax.tree.leaves(observation))
    host = functools.partial(_Simulators, name, max_steps, config.bins, int(size < _THREADED_SIZE))
    spec, encode = dataclasses.replace(spec, observation=observation), sample.encode
    return Task(
        name,
        spec,
        host=host,
        masked=sample.masked,
        encode=lambda obs: jax.tree.map(_channels_last, encode(obs)),
        codec=sample.codec,
    )


class _Simulators:
    def __init__(
        self,
        name: str,
        max_steps: int,
        bins: int,
        threads: int,
        seeds: list[int],
        render: bool = False,
    ) -> None:
        import envpool

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*precision lowered")  # of bounds that we never read
            options = {"render_mode": "rgb_array"} if render else {}
            self.pool = envpool.make_gymnasium(
                name, num_envs=len(seeds), num_threads=threads, seed=seeds, **options
            )
            self._space = self.pool.observation_space
            self.codec = ActionCodec.of(self.pool.action_space, bins)
        self.encode = encoder(self._space)
        self.masked = False  # until an observation has come with a mask
        self._max_steps, self._moves = max_steps, np.zeros(len(seeds), int)

    def render(self) -> np.ndarray:
        return self.pool.render(np.arange(len(self._moves)))

    def reset(self) -> Outcome:
        return Outcome.start(*self._observe(*self.pool.reset()))

    def step(self, action: np.ndarray) -> Outcome:
        obs, reward, terminated, truncated, info = self.pool.step(self.codec.decode(action))
        outcome = Outcome(*self._observe(obs, info), reward, ~terminated, terminated | truncated)
        # The limit is kept here, since some of envpool's tasks ignore the one that they are given.
        again = np.flatnonzero((self._moves >= self._max_steps) & (info["elapsed_step"] > 0))
        self._moves = np.where(info["elapsed_step"] > 0, self._moves + 1, 0)
        if again.size:
            start = Outcome.start(*self._observe(*self.pool.reset(again.astype(np.int32))))
            for whole, part in zip(*map(jax.tree.leaves, (outcome, start)), strict=True):
                whole[again] = part
            self._moves[again] = 0
        return outcome._replace(last=outcome.last | (self._moves >= self._max_steps))

    def _observe(self, obs: Any, info: dict[str, Any]) -> tuple[PyTree, np.ndarray]:
        from gymnasium import spaces

        named = {**obs, **info} if isinstance(obs, dict) else info
        size = len(info["elapsed_step"])
        legal = np.ones((size, self.codec.sizes.sum()), bool)
        for key in named.keys() & {"action_mask", "legal_action_mask"}:
            self.masked = True
            mask = np.asarray(named[key], bool).reshape(legal.shape)
            legal = mask | ~mask.any(axis=1, keepdims=True)
        if isinstance(self._space, spaces.Box) and self._space.shape:
            encoded = self.encode(obs)
        else:
            rows = [jax.tree.map(lambda x, i=i: x[i], obs) for i in range(size)]
            encoded = jax.tree.map(lambda *x: np.stack(x), *map(self.encode, rows))
        return jax.tree.map(lambda x: _channels_last(x, start=1), encoded), legal


def _channels_last(array: np.ndarray, start: int = 0) -> np.ndarray:
    """Procgen's and ViZDoom's images come with their channels first."""
    shape = array.shape[start:]
    first = array.dtype == np.uint8 and len(shape) == 3 and shape[0] < min(shape[1:])
    return np.moveaxis(array, start, -1) if first else array
