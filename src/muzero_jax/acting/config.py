"""How self-play gathers experience."""

import dataclasses

from muzero_jax.core.settings import Count, Natural, NonNegative, Settings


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
