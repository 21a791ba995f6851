"""The game and the agents that follow from the settings, and their saved weights."""

import dataclasses
import functools
import zlib
from pathlib import Path

import jax

from muzero_jax.agents.imitation import Imitation, Outcomes
from muzero_jax.core.types import PyTree
from muzero_jax.envs.boards.tasks import board_task
from muzero_jax.envs.config import Board
from muzero_jax.envs.fast_go.game import FastGo
from muzero_jax.envs.symmetries import Symmetries, board_symmetries
from muzero_jax.envs.task import Task

from .folder import Stage
from .networks import PolicyNetwork, RolloutPolicy, ValueNetwork
from .settings import Pipeline


@dataclasses.dataclass(frozen=True)
class Parts:
    settings: Pipeline

    @property
    def board(self) -> Board:
        return Board("go_9x9", size=self.settings.size, komi=self.settings.komi)

    @functools.cached_property
    def task(self) -> Task:
        """The library's Go, which replays records and referees matches."""
        return board_task(self.board)

    @functools.cached_property
    def game(self) -> FastGo:
        """What self-play and search run on."""
        return FastGo(self.settings.size, self.settings.komi)

    @functools.cached_property
    def symmetries(self) -> Symmetries:
        return board_symmetries("go", self.game.spec)

    @functools.cached_property
    def policy(self) -> Imitation:
        return Imitation(PolicyNetwork(self.settings.width, self.settings.layers), self.game.spec)

    @functools.cached_property
    def rollout(self) -> Imitation:
        return Imitation(RolloutPolicy(), self.game.spec)

    @functools.cached_property
    def value(self) -> Outcomes:
        return Outcomes(ValueNetwork(self.settings.width, self.settings.layers), self.game.spec)

    def key(self, purpose: str) -> jax.Array:
        start = jax.random.key(self.settings.seed)
        return jax.random.fold_in(start, zlib.crc32(purpose.encode()))

    def weights(self, root: Path, stage: str) -> PyTree:
        agent = {"rollout": self.rollout, "value": self.value}.get(stage, self.policy)
        return Stage(root, stage).load("weights", lambda: agent.init(jax.random.key(0)))
