"""MuZero's three functions. AlphaZero uses the first and the last."""

import math

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.core.actions import Actions
from muzero_jax.core.support import TURNS
from muzero_jax.core.types import PyTree, Spec
from muzero_jax.networks.config import Architecture
from muzero_jax.networks.inputs import Inputs
from muzero_jax.networks.layers import HEAD_PLANES, BoardHead, Head, Tower, rescale


class ZeroNetwork(nn.Module):
    architecture: Architecture
    spec: Spec
    num_bins: int  # of value and reward
    has_dynamics: bool

    def setup(self) -> None:
        sizes, predicted = self.architecture, (self.spec.num_actions, self.num_bins)
        self.inputs = Inputs(sizes, self.spec)
        self.representation = Tower(sizes.width, sizes.blocks)
        self.prediction = (
            Head(sizes.head_width, predicted)
            if self._grid is None
            else BoardHead(sizes.head_width, predicted, self._grid)
        )
        self.transition = Tower(sizes.width, sizes.dynamics_blocks)
        self.outcome = Head(sizes.head_width, (self.num_bins, TURNS.size))

    @property
    def _grid(self) -> np.ndarray | None:
        """Where moves lie, if the hidden state keeps the board's cells."""
        sizes = self.architecture
        shrinks = sizes.downsampling or any(
            stride > 1 or not sizes.padded_stem for *_, stride in sizes.stem
        )
        return self.spec.action_grid if sizes.layers == "conv" and not shrinks else None

    def represent(self, obs: PyTree) -> Array:
        state = self.representation(self.inputs(obs))
        return rescale(state) if self.has_dynamics else state

    @nn.compact
    def dynamics(self, state: Array, action: Array) -> tuple[Array, Array, Array]:
        """The next state, and logits of the reward and of the discount."""
        cells, width = state.shape[1:-1], state.shape[-1]

        def embed(
            name: str, index: Array, count: int, *shape: int, deviation: float = 1.0
        ) -> Array:
            init = nn.initializers.normal(deviation)
            table = nn.Embed(count, math.prod(shape), embedding_init=init, name=name)
            rows = table(index).reshape(len(state), -1, *shape)  # one for each factor
            return rows.sum(1) / math.sqrt(rows.shape[1])

        # The skip connection lets the dynamics learn only what a move changes.
        state, count = nn.LayerNorm(name="normalise")(state), self.spec.num_actions
        if self.spec.factors:
            action = Actions.of(self.spec).places(action)
        if not cells:
            # What a move does depends on the state, which a product expresses and a sum does not.
            shift = embed("action", action, count, width, deviation=0.3)
            inputs = nn.relu(state * embed("gate", action, count, width) + shift)
            state = self.transition(inputs, state + shift)
        else:
            if self._grid is None:
                planes = embed("action", action, count, *cells, HEAD_PLANES)
            else:
                cell, kind = (jnp.asarray(x)[action] for x in _places(self._grid, count))
                kinds = self._grid.shape[-1] + count - int(np.sum(self._grid >= 0))
                here = cell[:, None, None] == jnp.arange(math.prod(cells)).reshape(1, *cells)
                planes = here[..., None] * embed("move", kind, kinds, 1, 1, HEAD_PLANES)
                planes += embed("everywhere", kind, kinds, 1, 1, HEAD_PLANES, deviation=0.1)
            state = self.transition(jnp.concatenate([state, planes], axis=-1), state)
        reward, discount = self.outcome(state)
        return rescale(state), reward, discount

    def predict(self, state: Array) -> tuple[Array, Array]:
        """Logits of the policy and of the value."""
        return self.prediction(state)


def _places(grid: np.ndarray, num_actions: int) -> tuple[np.ndarray, np.ndarray]:
    """Each action's cell and plane. One that lies nowhere has cell -1 and a plane of its own."""
    cell, kind = np.full((2, num_actions), -1, np.int32)
    used = np.flatnonzero(grid >= 0)
    cell[grid.ravel()[used]], kind[grid.ravel()[used]] = np.divmod(used, grid.shape[-1])
    kind[cell < 0] = grid.shape[-1] + np.arange(np.sum(cell < 0))
    return cell, kind
