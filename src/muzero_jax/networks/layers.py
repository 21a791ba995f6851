"""The parts that networks are made of."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.networks.convolution import Conv

HEAD_PLANES = 8
_POOLING_GAIN = 4  # a mean varies less than what it is taken over


def rescale(state: Array) -> Array:
    """Scales each sample's hidden state to [0, 1]."""
    axes = tuple(range(1, state.ndim))
    low, high = state.min(axes, keepdims=True), state.max(axes, keepdims=True)
    return (state - low) / jnp.maximum(high - low, 1e-5)


class Tower(nn.Module):
    """A layer to the tower's width, then pre-activation residual blocks.

    The layers are dense on vectors and 3x3 convolutions on images.
    """

    width: int
    blocks: int

    @nn.compact
    def __call__(self, inputs: Array, skip: Array | float = 0.0) -> Array:
        layer = nn.Dense if inputs.ndim == 2 else Conv
        # With no bias an empty board gives a constant state, where a norm's gradient explodes.
        first = layer(self.width, bias_init=nn.initializers.normal(0.1))
        return Blocks(self.blocks)(first(inputs) + skip)


class Blocks(nn.Module):
    count: int

    @nn.compact
    def __call__(self, state: Array) -> Array:
        layer, width = nn.Dense if state.ndim == 2 else Conv, state.shape[-1]
        for _ in range(self.count):
            hidden = nn.relu(layer(width)(nn.relu(nn.LayerNorm()(state))))
            state += layer(width)(hidden)
        return state


class Summary(nn.Module):
    """A state as one hidden layer."""

    width: int

    @nn.compact
    def __call__(self, state: Array) -> Array:
        hidden = nn.relu(nn.LayerNorm()(state))
        if state.ndim > 2:
            # Means over the board make counts, such as of stones, easy to learn.
            pooled = _POOLING_GAIN * jnp.mean(hidden, axis=(1, 2))
            cells = nn.relu(nn.Dense(HEAD_PLANES)(hidden)).reshape(len(state), -1)
            hidden = jnp.concatenate([cells, pooled], axis=-1)
        return nn.relu(nn.Dense(self.width)(hidden))


def outputs(size: int) -> nn.Dense:
    """Logits start at zero: uniform, and worth nothing."""
    return nn.Dense(size, kernel_init=nn.initializers.zeros)


class Head(nn.Module):
    """Two outputs from one hidden layer."""

    width: int
    sizes: tuple[int, int]

    @nn.compact
    def __call__(self, state: Array) -> tuple[Array, Array]:
        both = outputs(sum(self.sizes))(Summary(self.width)(state))
        return both[:, : self.sizes[0]], both[:, self.sizes[0] :]


class BoardHead(nn.Module):
    """A policy whose moves are scored at their cells by shared weights, and a value."""

    width: int
    sizes: tuple[int, int]
    grid: np.ndarray  # as `Spec.action_grid`

    @nn.compact
    def __call__(self, state: Array) -> tuple[Array, Array]:
        num_actions, num_bins = self.sizes
        nowhere = np.setdiff1d(np.arange(num_actions), self.grid)
        summary, width = Summary(self.width)(state), state.shape[-1]
        whole = outputs(num_bins + len(nowhere))(summary)
        local = nn.Dense(width)(nn.relu(nn.LayerNorm()(state)))
        cells = outputs(self.grid.shape[-1])(
            nn.relu(local + nn.Dense(width)(summary)[:, None, None])
        )
        logits = jnp.concatenate([cells.reshape(len(state), -1), whole[:, num_bins:]], axis=1)
        order = np.argsort(np.concatenate([self.grid.ravel(), nowhere]))[-num_actions:]
        if not np.array_equal(order, np.arange(logits.shape[1])):
            logits = logits[:, order]
        return logits, whole[:, :num_bins]
