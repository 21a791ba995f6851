"""Which environment to train on."""

import dataclasses
from typing import Literal

from muzero_jax.core.settings import Natural, Settings

GameName = Literal[
    "tic_tac_toe", "connect_four", "othello", "hex", "go_9x9", "go_19x19",
    "gardner_chess", "chess", "animal_shogi", "shogi",
]  # fmt: skip
ControlName = Literal["CartPole-v1", "CartPole-v0", "Acrobot-v1", "MountainCar-v0"]


@dataclasses.dataclass(frozen=True)
class Board(Settings):
    """One of pgx's board games."""

    name: GameName = "connect_four"
    random_start: Natural = 0
    """Self-play games start after up to this many random moves."""
    symmetries: bool = True
    """Train on mirrored and rotated boards, where the rules allow it."""


@dataclasses.dataclass(frozen=True)
class Control(Settings):
    """One of envpool's classic control tasks with discrete actions."""

    name: ControlName = "CartPole-v1"
