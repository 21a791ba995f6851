"""EfficientZero's two extra networks. They read the hidden states of any main one."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.networks.layers import Summary, outputs

Carry = tuple[Array, Array]


class Projector(nn.Module):
    """SimSiam's heads. Standardising over the batch keeps all states from becoming alike."""

    width: int

    @nn.compact
    def __call__(self, state: Array) -> tuple[Array, Array]:
        """A batch of states projected, and a prediction of the real states' projections."""

        def layer(inputs: Array, width: int) -> Array:
            return jax.nn.standardize(nn.Dense(width, use_bias=False)(inputs), axis=0)

        hidden = nn.relu(layer(state.reshape(len(state), -1), self.width))
        projected = layer(nn.relu(layer(hidden, self.width)), self.width)
        hidden = nn.relu(layer(projected, max(self.width // 2, 1)))
        return projected, nn.Dense(self.width)(hidden)


class ValuePrefix(nn.Module):
    """The sum of the rewards along some states, which need not say at which of them each came."""

    width: int
    num_bins: int

    def start(self, count: int) -> Carry:
        return (jnp.zeros((count, self.width), jnp.float32),) * 2

    @nn.compact
    def __call__(self, carry: Carry, state: Array) -> tuple[Carry, Array]:
        carry, hidden = nn.OptimizedLSTMCell(self.width)(carry, Summary(self.width)(state))
        return carry, outputs(self.num_bins)(nn.relu(nn.LayerNorm()(hidden)))
