"""How much work a report does for a run. It follows from sizes alone, so a report repeats."""

import dataclasses
import math

import jax

from muzero_jax.acting.config import MAX_SIMULATIONS
from muzero_jax.core.types import Spec

_OBSERVED_NUMBERS = 2**24  # in all the positions of fresh play
_FEWEST_POSITIONS, _MOST_POSITIONS = 2**11, 2**15
_LONGEST_LANE = 512


@dataclasses.dataclass(frozen=True)
class Budget:
    lanes: int  # of fresh play, side by side
    steps: int  # in each
    games: int  # or episodes, for each number of simulations
    deep_search: bool  # whether to try more simulations than the run plays with
    decoder_updates: int
    decoder_numbers: int  # in the hidden states that are kept for the decoder

    @classmethod
    def of(cls, spec: Spec, episode_length: float, convolves: bool, effort: float) -> Budget:
        size = sum(math.prod(x.shape) for x in jax.tree.leaves(spec.observation))
        positions = effort * min(max(_OBSERVED_NUMBERS / size, _FEWEST_POSITIONS), _MOST_POSITIONS)
        steps = min(2 * (spec.max_steps + 1), _LONGEST_LANE)
        pairs = min(positions / episode_length / 6, 128 * effort)
        return cls(
            # A convolutional model costs several times a dense one to unroll.
            lanes=max(round(positions / steps / (2 if convolves else 1)), 4),
            steps=steps,
            games=2 * max(round(pairs), 2),
            deep_search=positions >= _MOST_POSITIONS,
            decoder_updates=round(800 * effort),
            decoder_numbers=round(2**24 * effort),
        )

    def simulations(self, usual: int) -> list[int]:
        """Few, since each compiles a search."""
        return sorted({0, usual // 4, usual, min(4 * usual, MAX_SIMULATIONS) * self.deep_search})
