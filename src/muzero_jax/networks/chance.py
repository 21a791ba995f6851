"""Stochastic MuZero's extra networks. The main one's dynamics lead to their afterstates."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.core.support import TURNS
from muzero_jax.networks.config import Architecture
from muzero_jax.networks.layers import HEAD_PLANES, Head, Summary, Tower, rescale


class ChanceNetwork(nn.Module):
    architecture: Architecture
    num_outcomes: int
    num_bins: int

    def setup(self) -> None:
        width = self.architecture.head_width
        self.forecast = Head(width, (self.num_outcomes, self.num_bins))
        self.outcome = Head(width, (self.num_bins, TURNS.size))
        self.encoder = nn.Sequential([Summary(width), nn.Dense(self.num_outcomes, use_bias=False)])

    def foresee(self, afterstate: Array) -> tuple[Array, Array]:
        """Logits of the codes, and of the value of the action that led here."""
        return self.forecast(afterstate)

    def encode(self, afterstate: Array, observed: Array) -> Array:
        """Logits of the code that explains the real next state.

        Standardising over the batch keeps one code from winning everywhere, after which the
        others would never be tried again.
        """
        logits = self.encoder(jnp.concatenate([afterstate, observed], axis=-1))
        return jax.nn.standardize(logits, axis=0)

    @nn.compact
    def resolve(self, afterstate: Array, code: Array) -> tuple[Array, Array, Array]:
        """The next state, and logits of the reward and of the discount."""

        def embed(name: str, *shape: int, deviation: float = 1.0) -> Array:
            init = nn.initializers.normal(deviation)
            table = self.param(name, init, (self.num_outcomes, math.prod(shape)), jnp.float32)
            return (code @ table).reshape(len(code), *shape)

        state = nn.LayerNorm(name="normalise")(afterstate)
        if state.ndim == 4:
            planes = embed("code", *state.shape[1:-1], HEAD_PLANES)
            inputs, skip = jnp.concatenate([state, planes], axis=-1), state
        else:
            state = state.reshape(len(state), -1)
            shift = embed("code", state.shape[-1], deviation=0.3)
            inputs, skip = nn.relu(state * embed("gate", state.shape[-1]) + shift), state + shift
        tower = Tower(state.shape[-1], self.architecture.dynamics_blocks, name="transition")
        state = tower(inputs, skip)
        return rescale(state).reshape(afterstate.shape), *self.outcome(state)
