"""Reads observations out of hidden states. It is given arrays, so no gradient reaches the agent."""

import math
from collections.abc import Callable

import flax.linen as nn
import jax
import numpy as np
import optax
from jax import Array, lax

from muzero_jax.core.types import PyTree
from muzero_jax.networks.layers import Tower
from muzero_jax.reports.scenes import Scene

_BATCH, _BOARDS_BATCH = 256, 2048  # in states, and in cells where the layers are convolutions
_WIDTH, _CHANNELS = 256, 32


class Decoder(nn.Module):
    shape: tuple[int, ...]  # of the output

    @nn.compact
    def __call__(self, states: Array) -> Array:
        local = keeps_cells(states.shape[1:], self.shape)
        inputs = states if local else states.reshape(len(states), -1)
        hidden = nn.relu(nn.LayerNorm()(Tower(_CHANNELS if local else _WIDTH, 1)(inputs)))
        size = self.shape[-1] if local else math.prod(self.shape)
        outputs = nn.Dense(size, kernel_init=nn.initializers.zeros)(hidden)
        return outputs.reshape(len(states), *self.shape)


def keeps_cells(state: tuple[int, ...], output: tuple[int, ...]) -> bool:
    return len(state) == len(output) == 3 and state[:2] == output[:2]


def fit_decoder(
    scene: Scene,
    states: np.ndarray,
    pictures: np.ndarray,
    rows: np.ndarray,
    updates: int,
    seed: int,
) -> Callable[[np.ndarray], np.ndarray]:
    """Learns `pictures[rows[i]]` from `states[i]`. The result takes `[n, depth + 1]` states."""
    network, local = Decoder(scene.outputs), keeps_cells(states.shape[1:], scene.outputs)
    batch = max(_BOARDS_BATCH // math.prod(states.shape[1:3]), 4) if local else _BATCH
    axes = tuple(range(states.ndim - 1))
    centre, spread = states.mean(axes), states.std(axes) + 1e-3
    optimiser = optax.adamw(optax.cosine_onecycle_schedule(max(updates, 10), 1e-2, 0.1), b2=0.99)

    def forward(params: PyTree, states: Array) -> PyTree:
        return network.apply(params, (states - centre) / spread)

    @jax.jit
    def train(key: Array, states: Array, pictures: Array, rows: Array) -> PyTree:
        def update(carry: PyTree, chosen: Array) -> tuple[PyTree, None]:
            params, moments = carry
            gradient = jax.grad(
                lambda params: scene.loss(forward(params, states[chosen]), pictures[rows[chosen]])
            )(params)
            change, moments = optimiser.update(gradient, moments, params)
            return (optax.apply_updates(params, change), moments), None

        params = network.init(key, states[:1])
        batches = jax.random.randint(key, (updates, batch), 0, len(states))
        return lax.scan(update, (params, optimiser.init(params)), batches)[0][0]

    params = train(jax.random.key(seed), states, pictures, rows)
    read = jax.jit(lambda params, states: scene.read(forward(params, states)))

    def decode(states: np.ndarray) -> np.ndarray:
        flat = states.reshape(-1, *states.shape[2:])
        batches = np.resize(np.arange(len(flat)), (-(-len(flat) // _BATCH), _BATCH))
        found = np.concatenate([read(params, flat[chosen]) for chosen in batches])[: len(flat)]
        return found.reshape(*states.shape[:2], *found.shape[1:])

    return decode
