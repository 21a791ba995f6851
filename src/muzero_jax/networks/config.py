"""Which network to train."""

import dataclasses
from typing import Literal

from muzero_jax.core.settings import Count, Natural, Settings


@dataclasses.dataclass(frozen=True)
class Architecture(Settings):
    """Residual towers, one for the representation and one for the dynamics."""

    stem: tuple[tuple[Count, Count, Count], ...] = ()
    """Convolutions on an image before the tower, each as channels, kernel size and stride."""
    padded_stem: bool = True
    """Pad each, so that only its stride shrinks the image."""
    downsampling: tuple[Natural, Natural, Natural] | None = None
    """Shrink an image 16 times as MuZero does, with this many blocks between the four halvings."""
    motion: bool = False
    """Show each older frame of a history as its difference from the next."""
    past_actions: bool = True
    """Show the actions of a history."""
    layers: Literal["dense", "conv", "board"] = "dense"
    """Dense layers on the flattened observation; 3x3 convolutions on a board or image; or dense
    layers on a board's windows, with dynamics that predict the next board. That needs one board of
    at most 512 booleans, and no stem. On anything else 'board' is 'dense'."""
    window: Count = 4
    """The side of the windows that 'board' layers read."""
    window_features: Count = 64
    """Found in each, by shared weights."""
    width: Count = 128
    """Features, or channels."""
    blocks: Natural = 2
    """Residual blocks of two layers in the representation."""
    dynamics_blocks: Natural = 1
    """The same in MuZero's dynamics."""
    head_width: Count = 64
    """Hidden features before the outputs."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """What the layers compute in. Weights, losses and the search's statistics stay float32."""
