"""Which network to train."""

import dataclasses
from typing import Literal

from muzero_jax.core.settings import Count, Natural, Settings


@dataclasses.dataclass(frozen=True)
class Architecture(Settings):
    """Residual towers, one for the representation and one for the dynamics."""

    layers: Literal["dense", "conv"] = "dense"
    """Dense layers on the flattened observation, or 3x3 convolutions on a board."""
    width: Count = 128
    """Features, or channels."""
    blocks: Natural = 2
    """Residual blocks of two layers in the representation."""
    dynamics_blocks: Natural = 1
    """The same in MuZero's dynamics."""
    head_width: Count = 64
    """Hidden features before the outputs."""
