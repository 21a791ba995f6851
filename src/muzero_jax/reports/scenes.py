"""What the decoder draws of an observation, how it learns that, and how it is judged.

A scene turns observations into pictures: a class for each cell, pixels, or scaled numbers.
"""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from muzero_jax.core.types import PyTree
from muzero_jax.envs.config import Board, EnvConfig
from muzero_jax.reports.scores import Measure, mean_by_depth

_COPY = "copy the observed one"
_MOVING = 0.04  # a pixel this far from the background shows something


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where a game's observation has its pieces: the mover's kinds, then the opponent's."""

    letters: tuple[str, ...] = ("",)
    theirs: int | None = None  # the opponent's first plane, if it is not the next
    turned: tuple[int, ...] = ()  # the axes along which the second player sees the board reversed
    white_first: bool = False

    @property
    def planes(self) -> list[int]:
        kinds = len(self.letters)
        return [first + kind for first in (0, self.theirs or kinds) for kind in range(kinds)]


_CHESS = Layout(tuple("PNBRQK"), turned=(-2,), white_first=True)
_SHOGI = (*"PLNSBRGK", "+P", "+L", "+N", "+S", "+B", "+R")
_LAYOUTS = {
    **dict.fromkeys(("tic_tac_toe", "connect_four", "othello", "hex"), Layout()),
    **dict.fromkeys(("go_9x9", "go_19x19"), Layout()),
    **dict.fromkeys(("chess", "gardner_chess"), _CHESS),
    "shogi": Layout(_SHOGI, theirs=31, turned=(-2, -1)),
    "animal_shogi": Layout(tuple("PBRKG"), turned=(-2, -1)),
}


@dataclasses.dataclass(frozen=True)
class Cells:
    """A cell's class is 1 + the place in `planes` of the last one that is set there, or 0."""

    size: tuple[int, int]
    planes: list[int]
    layout: Layout | None = None
    names: tuple[str, ...] = ()  # of the classes, where there is no layout

    @property
    def outputs(self) -> tuple[int, ...]:
        return (*self.size, len(self.planes) + 1)

    @property
    def caption(self) -> str:
        if self.layout is None:
            return "Each cell shows one of the planes that are set there. Wrong cells are outlined."
        first = "white" if self.layout.white_first else "black"
        return (
            f"The first player is {first} throughout, and values are from that side. "
            "Only the board is decoded. Wrong cells are outlined."
        )

    def pictures(self, obs: PyTree) -> np.ndarray:
        classes = np.arange(1, len(self.planes) + 1, dtype=np.int16)
        return np.max((obs[..., self.planes] > 0) * classes, axis=-1)

    def loss(self, outputs: Array, real: Array) -> Array:
        return optax.softmax_cross_entropy(outputs, jax.nn.one_hot(real, outputs.shape[-1])).mean()

    def read(self, outputs: Array) -> Array:
        return jnp.argmax(outputs, axis=-1)

    def steady(self, pictures: np.ndarray, ply: np.ndarray) -> np.ndarray:
        """From the mover's side to the first player's. In these games turns always alternate."""
        if self.layout is None:
            return pictures
        kinds = len(self.layout.letters)
        swapped = np.where(pictures > 0, (pictures + kinds - 1) % (2 * kinds) + 1, 0)
        second = ply[..., None, None] % 2 == 1
        return np.where(second, np.flip(swapped, self.layout.turned), pictures)

    def measures(self, decoded: np.ndarray, real: np.ndarray, mask: np.ndarray) -> list[Measure]:
        right = {"imagined": decoded == real, _COPY: real[:, :1] == real}
        cells = {name: mean_by_depth(x.mean((2, 3)), mask) for name, x in right.items()}
        whole = {name: mean_by_depth(x.all((2, 3)), mask) for name, x in right.items()}
        changed = {name: _mean_where(x, ~right[_COPY], mask) for name, x in right.items()}
        return [
            Measure("Cells right", cells, share=True),
            Measure("Changed cells right", changed, share=True),
            Measure("Whole boards right", whole, share=True),
        ]


@dataclasses.dataclass(frozen=True, eq=False)
class Frames:
    """Pixels from 0 to 1. The decoder learns what differs from the usual frame."""

    leaf: int  # of the observation
    background: np.ndarray
    weight: np.ndarray  # of each pixel, when it shows something

    @classmethod
    def of(cls, leaf: int, sample: np.ndarray) -> Frames:
        frames = _pixels(sample)
        background = np.median(frames, axis=0)
        # A ball is at one place rarely, and a plain squared error would leave it out.
        often = np.mean(np.abs(frames - background) > _MOVING, axis=0)
        return cls(leaf, background, np.clip(0.1 / (often + 1e-3), 1, 20).astype(np.float32))

    @property
    def outputs(self) -> tuple[int, ...]:
        return self.background.shape

    @property
    def caption(self) -> str:
        grey = " In the drawings it is dimmed, with what is brighter in yellow and darker in blue."
        return "The background is the median frame." + grey * (self.outputs[-1] == 1)

    def pictures(self, obs: PyTree) -> np.ndarray:
        return _pixels(jax.tree.leaves(obs)[self.leaf])

    def loss(self, outputs: Array, real: Array) -> Array:
        weight = jnp.where(jnp.abs(real - self.background) > _MOVING, self.weight, 1)
        return jnp.sum(weight * (self.read(outputs) - real) ** 2) / len(real)

    def read(self, outputs: Array) -> Array:
        return self.background + outputs / 32

    def steady(self, pictures: np.ndarray, ply: np.ndarray) -> np.ndarray:
        return np.clip(pictures, 0, 1)

    def measures(self, decoded: np.ndarray, real: np.ndarray, mask: np.ndarray) -> list[Measure]:
        guesses = {"imagined": decoded, _COPY: real[:, :1], "the background": self.background}
        squares = {name: (255 * (x - real)) ** 2 for name, x in guesses.items()}
        places = {
            "All pixels": np.ones((1, 1, *self.outputs), bool),
            "Pixels off the background": np.abs(real - self.background) > _MOVING,
        }
        return [
            Measure(
                f"{title}: RMS error, of 255",
                {name: np.sqrt(_mean_where(x, where, mask)) for name, x in squares.items()},
            )
            for title, where in places.items()
        ]


@dataclasses.dataclass(frozen=True, eq=False)
class Vectors:
    """Every number of the observation, in standard deviations from its mean."""

    centre: np.ndarray
    spread: np.ndarray  # 0 for a number that never changes
    caption = "The drawings show up to six of the observation's numbers, in their own units."

    @property
    def outputs(self) -> tuple[int, ...]:
        return self.centre.shape

    def pictures(self, obs: PyTree) -> np.ndarray:
        return (_flat(obs) - self.centre) / np.where(self.spread > 0, self.spread, 1)

    def loss(self, outputs: Array, real: Array) -> Array:
        return jnp.mean((outputs - real) ** 2)

    def read(self, outputs: Array) -> Array:
        return outputs

    def steady(self, pictures: np.ndarray, ply: np.ndarray) -> np.ndarray:
        return pictures

    def measures(self, decoded: np.ndarray, real: np.ndarray, mask: np.ndarray) -> list[Measure]:
        guesses = {"imagined": decoded, _COPY: real[:, :1], "always the mean": 0 * real}
        lines = {
            name: np.sqrt(_mean_where((x - real) ** 2, self.spread > 0, mask))
            for name, x in guesses.items()
        }
        return [Measure("RMS error, in standard deviations", lines)]


Scene = Cells | Frames | Vectors


def scene_for(env: EnvConfig, sample: PyTree) -> Scene:
    """From `[N]` observations. Bytes are frames, and planes of booleans are cells."""
    if isinstance(env, Board) and env.name in _LAYOUTS:
        layout = _LAYOUTS[env.name]
        if env.encoding == "paper":
            layout = dataclasses.replace(layout, theirs=None)
        return Cells(sample.shape[1:3], layout.planes, layout)
    if isinstance(env, Board) and env.name == "2048":
        tiles = range(1, 17)
        return Cells(sample.shape[1:3], list(tiles), names=("", *(str(2**n) for n in tiles)))
    leaves = jax.tree.leaves(sample)
    if leaves[0] is sample and sample.ndim == 4 and sample.dtype == bool:
        # Where planes overlap, the rarest shows.
        return Cells(sample.shape[1:3], np.argsort(-sample.sum((0, 1, 2))).tolist())
    for index, leaf in enumerate(leaves):
        if leaf.dtype == np.uint8 and leaf.ndim >= 3 and leaf.shape[3:] in ((), (1,), (3,)):
            return Frames.of(index, leaf)
    flat = _flat(sample)
    return Vectors(flat.mean(0), np.where(np.ptp(flat, axis=0) > 0, flat.std(0), 0))


def _pixels(frames: np.ndarray) -> np.ndarray:
    return frames.reshape(*frames.shape[:3], -1).astype(np.float32) / 255


def _flat(obs: PyTree) -> np.ndarray:
    parts = [x.reshape(len(x), math.prod(x.shape[1:])) for x in jax.tree.leaves(obs)]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _mean_where(values: np.ndarray, where: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """By depth, over the chosen parts of `[n, depth + 1]` pictures."""
    axes, where = tuple(range(2, values.ndim)), np.broadcast_to(where, values.shape)
    total, count = (mean_by_depth(x.sum(axes), mask) for x in (values * where, where))
    with np.errstate(invalid="ignore"):
        return total / count
