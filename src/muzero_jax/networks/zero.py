"""MuZero's three functions. AlphaZero uses the first and the last."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from muzero_jax.core.support import TURNS
from muzero_jax.networks.config import Architecture
from muzero_jax.networks.convolution import Conv3x3

_HEAD_PLANES = 8


def rescale(state: Array) -> Array:
    """Scales each sample's hidden state to [0, 1]."""
    axes = tuple(range(1, state.ndim))
    low, high = state.min(axes, keepdims=True), state.max(axes, keepdims=True)
    return (state - low) / jnp.maximum(high - low, 1e-5)


class Tower(nn.Module):
    """A layer to the tower's width, then pre-activation residual blocks."""

    architecture: Architecture
    blocks: int

    @nn.compact
    def __call__(self, inputs: Array, skip: Array | float = 0.0) -> Array:
        layer = Conv3x3 if self.architecture.layers == "conv" else nn.Dense
        width = self.architecture.width
        state = layer(width)(inputs) + skip
        for _ in range(self.blocks):
            hidden = nn.relu(layer(width)(nn.relu(nn.LayerNorm()(state))))
            state += layer(width)(hidden)
        return state


class Head(nn.Module):
    """Several outputs from one hidden layer. They start at zero: uniform, and worth nothing."""

    width: int
    sizes: tuple[int, ...]

    @nn.compact
    def __call__(self, state: Array) -> list[Array]:
        hidden = nn.relu(nn.LayerNorm()(state))
        if state.ndim > 2:
            hidden = nn.relu(nn.Dense(_HEAD_PLANES)(hidden)).reshape(len(state), -1)
        hidden = nn.relu(nn.Dense(self.width)(hidden))
        outputs = nn.Dense(sum(self.sizes), kernel_init=nn.initializers.zeros)(hidden)
        return jnp.split(outputs, [sum(self.sizes[:i]) for i in range(1, len(self.sizes))], axis=-1)


class ZeroNetwork(nn.Module):
    architecture: Architecture
    num_actions: int
    num_bins: int  # of value and reward
    has_dynamics: bool

    def setup(self) -> None:
        sizes = self.architecture
        self.representation = Tower(sizes, sizes.blocks)
        self.prediction = Head(sizes.head_width, (self.num_actions, self.num_bins))
        self.transition = Tower(sizes, sizes.dynamics_blocks)
        self.outcome = Head(sizes.head_width, (self.num_bins, TURNS.size))

    def represent(self, obs: Array) -> Array:
        inputs = obs.astype(jnp.float32)
        if self.architecture.layers == "dense":
            inputs = inputs.reshape(len(obs), -1)
        state = self.representation(inputs)
        return rescale(state) if self.has_dynamics else state

    @nn.compact
    def dynamics(self, state: Array, action: Array) -> tuple[Array, Array, Array]:
        """The next state, and logits of the reward and of the discount."""
        cells, width = state.shape[1:-1], state.shape[-1]

        def embed(name: str, *shape: int, deviation: float = 1.0) -> Array:
            init = nn.initializers.normal(deviation)
            table = nn.Embed(self.num_actions, math.prod(shape), embedding_init=init, name=name)
            return table(action).reshape(len(state), *shape)

        # The skip connection lets the dynamics learn only what a move changes.
        state = nn.LayerNorm(name="normalise")(state)
        if cells:
            planes = embed("action", *cells, _HEAD_PLANES)
            state = self.transition(jnp.concatenate([state, planes], axis=-1), state)
        else:
            # What a move does depends on the state, which a product expresses and a sum does not.
            shift = embed("action", width, deviation=0.3)
            state = self.transition(nn.relu(state * embed("gate", width) + shift), state + shift)
        reward, discount = self.outcome(state)
        return rescale(state), reward, discount

    def predict(self, state: Array) -> tuple[Array, Array]:
        """Logits of the policy and of the value."""
        policy, value = self.prediction(state)
        return policy, value

    def __call__(self, obs: Array) -> tuple[Array, Array]:
        """Touches every parameter, for `init`."""
        state = self.represent(obs)
        if self.has_dynamics:
            state, _, _ = self.dynamics(state, jnp.zeros(len(obs), jnp.int32))
        return self.predict(state)
