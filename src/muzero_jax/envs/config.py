"""Which environment to train on."""

import dataclasses
from typing import Annotated, Literal

from annotated_types import Ge, Le

from muzero_jax.core.settings import Count, Fraction, Natural, Settings

GameName = Literal[
    "tic_tac_toe", "connect_four", "othello", "hex", "go_9x9", "go_19x19",
    "gardner_chess", "chess", "animal_shogi", "shogi",
    "2048", "backgammon", "kuhn_poker", "leduc_holdem",
]  # fmt: skip
Bins = Annotated[int, Ge(2), Le(1024)]
KOMI = 7.5


@dataclasses.dataclass(frozen=True)
class Board(Settings):
    """One of pgx's games for one or two players."""

    name: GameName = "connect_four"
    source: Literal["pgx", "envpool"] = "pgx"
    """Whose code plays the games. The encodings are the same."""
    random_start: Natural = 0
    """Self-play games start after up to this many random moves."""
    symmetries: bool = True
    """Train on mirrored and rotated boards, where the rules allow it."""
    size: Annotated[int, Ge(2), Le(19)] | None = None
    """Go's board, in place of the size in its name."""
    komi: float | None = None
    """Go's points for White; 7.5 by default."""
    encoding: Literal["pgx", "paper"] = "pgx"
    """Shogi's planes and moves: pgx's 119 and 2,187, or AlphaZero's 362 and 11,259."""


@dataclasses.dataclass(frozen=True)
class MinAtar(Settings):
    """One of pgx's miniature Atari games, with sticky actions."""

    name: Literal["asterix", "breakout", "freeway", "seaquest", "space_invaders"] = "breakout"
    max_steps: Count = 10_000


@dataclasses.dataclass(frozen=True)
class Atari(Settings):
    """One of envpool's Atari games. An action lasts four frames."""

    name: str = "Pong"
    size: Annotated[int, Ge(8), Le(210)] = 96
    """Frames are scaled to a square of this side."""
    colour: bool = False
    sticky_actions: Fraction = 0.0
    """The chance that a frame repeats the previous action."""
    all_actions: bool = False
    """Offer all 18 actions, and not only those that the game uses."""
    lives_end_returns: bool = False
    """In training, nothing after a lost life counts towards the value before it."""
    max_steps: Count = 27_000


@dataclasses.dataclass(frozen=True)
class Envpool(Settings):
    """Any of envpool's one-player tasks."""

    name: str = "CartPole-v1"
    max_steps: Count = 27_000
    """Applies where the task has no shorter limit."""
    bins: Bins = 7
    """Evenly spaced choices for each dimension of a continuous action, its bounds among them."""


@dataclasses.dataclass(frozen=True)
class Gymnasium(Settings):
    """A registered Gymnasium environment."""

    name: str = "CartPole-v1"
    max_steps: Count = 27_000
    """Applies where the environment has no shorter limit."""
    bins: Bins = 7
    """Evenly spaced choices for each dimension of a continuous action, its bounds among them."""


@dataclasses.dataclass(frozen=True)
class Own(Settings):
    """The environment that a script passes to `train` and `load`."""

    max_steps: Count = 27_000
    """Applies where the environment has no shorter limit."""
    bins: Bins = 7
    """Evenly spaced choices for each dimension of a continuous action, its bounds among them."""


EnvConfig = Board | MinAtar | Atari | Envpool | Gymnasium | Own
