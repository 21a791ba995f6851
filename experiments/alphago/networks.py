"""The policy network, the rollout policy and the value network, all on the feature planes."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.envs.fast_go.patterns import TABLES, logits_from_planes
from muzero_jax.envs.fast_go.planes import FIRST_PLANE
from muzero_jax.networks.convolution import Conv
from muzero_jax.networks.layers import outputs

_NEVER = -1e4


class Trunk(nn.Module):
    """Reads the first 48 planes."""

    width: int
    layers: int

    @nn.compact
    def __call__(self, planes: Array, extra: Array | float = 0.0) -> Array:
        state = Conv(self.width)(planes[..., : FIRST_PLANE["black_to_move"]]) + extra
        for _ in range(self.layers - 1):
            state += Conv(self.width)(nn.relu(state)) / self.layers**0.5
        return nn.relu(state)


class PolicyNetwork(nn.Module):
    width: int
    layers: int

    @nn.compact
    def __call__(self, planes: Array) -> Array:
        state = Trunk(self.width, self.layers, name="trunk")(planes)
        logits = outputs(1)(state).reshape(len(planes), -1)
        bias = self.param("point_bias", nn.initializers.zeros, logits.shape[1:])
        return _only_sensible(logits + bias, planes)


class RolloutPolicy(nn.Module):
    @nn.compact
    def __call__(self, planes: Array) -> Array:
        weights = {
            name: self.param(name, nn.initializers.zeros, (n,)) for name, n in TABLES.items()
        }
        return _only_sensible(jax.vmap(logits_from_planes, (None, 0))(weights, planes), planes)


class ValueNetwork(nn.Module):
    width: int
    layers: int

    @nn.compact
    def __call__(self, planes: Array) -> Array:
        colour = outputs(self.width)(planes[:, :1, :1, FIRST_PLANE["black_to_move"] :])
        state = Trunk(self.width, self.layers, name="trunk")(planes, colour)
        # A score is a sum over points, and a head that pools them needs few games to learn it.
        pooled = jnp.sum(nn.tanh(nn.Dense(self.width)(state)), axis=(1, 2)) / planes.shape[1]
        hidden = nn.relu(nn.Dense(self.width)(pooled))
        return nn.tanh(outputs(1)(hidden))[:, 0]


def _only_sensible(logits: Array, planes: Array) -> Array:
    """Adds the pass, which is chosen only when no move is sensible."""
    sensible = planes[..., FIRST_PLANE["sensible"]].reshape(logits.shape)
    return jnp.pad(
        jnp.where(sensible, logits, 2 * _NEVER), ((0, 0), (0, 1)), constant_values=_NEVER
    )
