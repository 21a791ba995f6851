"""Atari games, through envpool. Rewards are always true changes of the score."""

import functools
from typing import Any

import jax
import numpy as np

from muzero_jax.core.errors import unknown
from muzero_jax.core.types import Spec
from muzero_jax.envs.config import Atari
from muzero_jax.envs.hosts.atari_scores import BASELINES
from muzero_jax.envs.hosts.pool import Outcome
from muzero_jax.envs.task import Task


def atari_games() -> list[str]:
    from envpool.registration import registry  # slow to import

    homes = registry.specs.items()
    return [name.removesuffix("-v5") for name, (home, *_) in homes if home == "envpool.atari"]


def atari_task(config: Atari) -> Task:
    import envpool

    def plain(name: str) -> str:
        return name.removeprefix("ALE/").removesuffix("-v5").replace("_", "").lower()

    games = {plain(name): name for name in atari_games()}
    name = games.get(plain(config.name))
    if name is None:
        raise unknown("Atari game", config.name, games.values())
    # envpool's own life handling hides a step and its reward, and its clipping hides the score.
    options = {
        "task_id": f"{name}-v5",
        "img_height": config.size,
        "img_width": config.size,
        "gray_scale": not config.colour,
        "stack_num": 1,
        "repeat_action_probability": config.sticky_actions,
        "full_action_space": config.all_actions,
        "max_episode_steps": config.max_steps,
    }
    num_actions = int(envpool.make_spec(**options).action_spec().num_values)
    frame = jax.ShapeDtypeStruct((config.size, config.size, 3 if config.colour else 1), np.uint8)
    consoles = functools.partial(Consoles, options, num_actions)
    return Task(
        name,
        Spec(frame, num_actions, 1, config.max_steps),
        host=functools.partial(consoles, False),
        training_host=functools.partial(consoles, config.lives_end_returns),
        baselines=BASELINES.get(name),
    )


class Consoles:
    def __init__(
        self,
        options: dict[str, Any],
        num_actions: int,
        lives_end_returns: bool,
        seeds: list[int],
        render: bool = False,
    ) -> None:
        import envpool

        options = options | ({"render_mode": "rgb_array"} if render else {})
        self._pool = envpool.make_gymnasium(**options, num_envs=len(seeds), seed=seeds)
        self._legal = np.ones((len(seeds), num_actions), bool)
        self._lives_end_returns = lives_end_returns
        self._lives = np.zeros(len(seeds), int)

    def render(self) -> np.ndarray:
        return self._pool.render(np.arange(len(self._legal)))

    def reset(self) -> Outcome:
        frames, info = self._pool.reset()
        self._lives = info["lives"]
        return Outcome.start(np.moveaxis(frames, 1, -1), self._legal)

    def step(self, action: np.ndarray) -> Outcome:
        frames, reward, terminated, truncated, info = self._pool.step(action)
        died = (info["lives"] < self._lives) & (info["elapsed_step"] > 0)
        self._lives = info["lives"]
        # The console's own flag also tells of a game that ends just as its time does.
        ended = (info["terminated"] > 0) | (died & self._lives_end_returns)
        frames = np.moveaxis(frames, 1, -1)
        return Outcome(frames, self._legal, reward, ~ended, terminated | truncated)
