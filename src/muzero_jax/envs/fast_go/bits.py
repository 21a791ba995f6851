"""Sets of points as the bits of a few words.

Row r lies in word `r % words`, so a step up or down mostly moves whole words. Rows that share a
word have a spare bit between them, so a step sideways never wraps. A 9x9 board takes three words.
"""

import dataclasses
import functools

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Bits = Array  # uint32 [words]


@dataclasses.dataclass(frozen=True)
class Grid:
    size: int

    @property
    def points(self) -> int:
        return self.size**2

    @property
    def words(self) -> int:
        return -(-self.size // (32 // (self.size + 1)))

    @functools.cached_property
    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """The word and the bit of each point."""
        row, column = np.divmod(np.arange(self.points, dtype=np.uint32), self.size)
        return row % self.words, row // self.words * (self.size + 1) + column

    @functools.cached_property
    def whole(self) -> np.ndarray:
        return np.bitwise_or.reduce(self._singles)

    @functools.cached_property
    def point_at(self) -> np.ndarray:
        """`[words, 32]`, with the number of points where a bit is none."""
        table = np.full((self.words, 32), self.points, np.int32)
        table[self.places] = np.arange(self.points)
        return table

    @functools.cached_property
    def _singles(self) -> np.ndarray:
        word, bit = self.places
        table = np.zeros((self.points + 1, self.words), np.uint32)
        table[np.arange(self.points), word] = np.uint32(1) << bit
        return table

    def single(self, action: Array) -> Bits:
        """A pass is the empty set."""
        return jnp.asarray(self._singles)[action]

    def action(self, single: Bits) -> Array:
        word = jnp.argmax(single != 0)
        bit = lax.population_count(single[word] - 1) % 32
        return jnp.where(some(single), jnp.asarray(self.point_at)[word, bit], self.points)

    def pack(self, flags: Array) -> Bits:
        return jnp.sum(jnp.where(flags[:, None], self._singles[:-1], 0), axis=0, dtype=jnp.uint32)

    def unpack(self, bits: Bits) -> Array:
        word, bit = self.places
        return (bits[word] >> bit) % 2 == 1

    def above(self, bits: Bits) -> Bits:
        """Each point takes the bit of the one above it."""
        return jnp.concatenate([bits[-1:] << (self.size + 1), bits[:-1]]) & self.whole

    def below(self, bits: Bits) -> Bits:
        return jnp.concatenate([bits[1:], bits[:1] >> (self.size + 1)])

    def beside(self, bits: Bits) -> Bits:
        """The points with a neighbour in the set."""
        return (bits << 1 | bits >> 1 | self.above(bits) | self.below(bits)) & self.whole

    def flood(self, seeds: Bits, within: Bits) -> Bits:
        """The points of `within` that are joined through it to one of its seeds."""

        def spread(state: tuple[Bits, Array]) -> tuple[Bits, Array]:
            grown = (state[0] | self.beside(state[0])) & within
            return grown, some(grown ^ state[0])

        seeds &= within
        return lax.while_loop(lambda state: state[1], spread, (seeds, some(seeds)))[0]


def some(bits: Bits) -> Array:
    return jnp.any(bits != 0)


def count(bits: Bits) -> Array:
    return jnp.sum(lax.population_count(bits), dtype=jnp.int32)


def first(bits: Bits) -> Bits:
    """One member, or none of an empty set."""
    return jnp.where(np.arange(len(bits)) == jnp.argmax(bits != 0), bits & -bits, 0)


def nth(bits: Bits, index: Array) -> Bits:
    """One member, or none if there are too few."""
    counts = lax.population_count(bits).astype(jnp.int32)
    earlier = np.tri(len(bits), k=-1, dtype=bool)
    index -= jnp.sum(jnp.where(earlier, counts[None], 0), axis=1)
    place = jnp.zeros_like(bits)
    for half in (16, 8, 4, 2, 1):
        lower = lax.population_count(bits << (32 - half - place)).astype(jnp.int32)
        place += jnp.where(lower <= index, np.uint32(half), 0)
    return jnp.where((index >= 0) & (index < counts), np.uint32(1) << place, 0)
