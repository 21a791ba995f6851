"""Networks that give each action's value in place of its logit. They have no value of their own."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.core.types import PyTree, Spec
from muzero_jax.networks.config import Architecture
from muzero_jax.networks.inputs import Inputs


class PlainQ(nn.Module):
    """DQN's: a stem, one hidden layer and the outputs, with no normalisation."""

    architecture: Architecture
    spec: Spec

    def setup(self) -> None:
        self.inputs = Inputs(self.architecture, self.spec)
        self.hidden, self.values = (
            nn.Dense(self.architecture.width),
            nn.Dense(self.spec.num_actions),
        )

    def represent(self, obs: PyTree) -> Array:
        inputs = self.inputs(obs)
        return nn.relu(self.hidden(inputs.reshape(len(inputs), -1)))

    def predict(self, state: Array) -> tuple[Array, Array]:
        return self.values(state), jnp.zeros((len(state), 1), state.dtype)


class Table(nn.Module):
    """On one-hot observations, a number for each state and action."""

    spec: Spec

    def represent(self, obs: PyTree) -> Array:
        flat = [x.reshape(len(x), -1) for x in jax.tree.leaves(obs)]
        return jnp.concatenate(flat, axis=-1, dtype=jnp.float32)

    @nn.compact
    def predict(self, state: Array) -> tuple[Array, Array]:
        table = nn.Dense(self.spec.num_actions, use_bias=False, kernel_init=nn.initializers.zeros)
        return table(state), jnp.zeros((len(state), 1), state.dtype)
