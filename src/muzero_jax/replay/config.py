"""What replay keeps, where, and how it is drawn."""

import dataclasses
from typing import Literal

from muzero_jax.core.settings import Count, Fraction, Settings


@dataclasses.dataclass(frozen=True)
class Memory(Settings):
    steps: Count = 256
    """How many of each environment's latest steps are kept."""
    location: Literal["auto", "device", "host"] = "auto"
    """Whose memory holds them. auto is the device's, unless they outgrow it."""
    priority: Fraction = 0.0
    """Rows are drawn by their value's error to this power (alpha); 0 is uniform."""
    correction: tuple[Fraction, Fraction] = (0.4, 1.0)
    """The power of the importance weights (beta), at the schedule's start and end."""
