"""How self-play gathers experience."""

import dataclasses

from muzero_jax.core.errors import UsageError
from muzero_jax.core.settings import Count, Fraction, Natural, NonNegative, Settings

MAX_SIMULATIONS = 1_000_000


def rollouts_in(opponent: str) -> int | None:
    """N of `rollouts:N`, 0 for `random`, and None for any other opponent."""
    kind, colon, count = opponent.partition(":")
    if kind != "rollouts" or not colon:
        return 0 if opponent == "random" else None
    if not (count.isdecimal() and len(count) < 10 and 1 <= int(count) <= MAX_SIMULATIONS):
        raise UsageError(f"In rollouts:N, N goes from 1 to {MAX_SIMULATIONS:,}, not {count!r}.")
    return int(count)


@dataclasses.dataclass(frozen=True)
class Resignation(Settings):
    """Giving up a game for two when the search's value is below a calibrated threshold."""

    mistakes: Fraction = 0.0
    """Fewer than this share of resignations may throw a game away; 0 never resigns."""
    played_out: Fraction = 0.1
    """The share of games that may not be resigned, from which that is judged."""


@dataclasses.dataclass(frozen=True)
class SelfPlay(Settings):
    envs: Count = 256
    """Episodes played side by side."""
    steps: Count = 16
    """Steps of each in an iteration."""
    groups: Count = 1
    """Host environments step in this many groups, each while the next one searches."""
    temperature: NonNegative = 0.0
    """Moves are sampled from the search's policy at this temperature; 0 plays its own choice."""
    temperature_halvings: tuple[Natural, ...] = ()
    """Iterations from which the temperature is halved."""
    sampled_moves: Natural | None = None
    """After this many moves of an episode the temperature is 0."""
    epsilon: tuple[Fraction, Fraction] = (0.0, 0.0)
    """The chance of a random move, at the start and from epsilon-iterations on."""
    epsilon_iterations: Count = 100
    resignation: Resignation = Resignation()
