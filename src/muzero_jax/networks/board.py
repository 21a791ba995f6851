"""MuZero's three functions for a small board, sized for a CPU.

A state is the board and what a tower makes of it. The dynamics learn to predict the next board, and
the same tower reads that, so an imagined position is judged as well as a real one. Dynamics that
carry features forward must relearn every tactic, and their search adds little to the policy.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.core.support import TURNS
from muzero_jax.core.types import Spec
from muzero_jax.networks.config import Architecture
from muzero_jax.networks.convolution import Conv
from muzero_jax.networks.layers import Blocks, Head, Tower

_MOST_BITS = 512  # the dynamics have a weight for each pair
_NARROWING = 4  # of each window's features, before the tower reads them all
_CERTAIN = 16.0  # the logit of what has been seen
_GAIN = 4.0  # lets weights of the usual size give confident logits


class BoardNetwork(nn.Module):
    architecture: Architecture
    spec: Spec
    num_bins: int
    has_dynamics: bool

    def setup(self) -> None:
        sizes, shape = self.architecture, self.spec.observation.shape
        self.windows = Conv(sizes.window_features, min(sizes.window, *shape[:2]), padded=False)
        self.digest = nn.Dense(-(-sizes.window_features // _NARROWING))
        self.tower = Tower(sizes.width, sizes.blocks)
        self.prediction = Head(sizes.head_width, (self.spec.num_actions, self.num_bins))
        self.outcome = Head(sizes.head_width, (self.num_bins, TURNS.size))

    def represent(self, obs: Array) -> Array:
        features, _ = self._read(obs.astype(self.architecture.precision))
        if not self.has_dynamics:
            return features
        logits = jnp.where(lax.collapse(obs, 1), _CERTAIN, -_CERTAIN)
        return jnp.concatenate([logits, features], axis=-1, dtype=features.dtype)

    @nn.compact
    def dynamics(self, state: Array, action: Array) -> tuple[Array, Array, Array]:
        """The next state, and logits of the reward and of the discount."""
        shape, bits = (len(state), *self.spec.observation.shape), self._bits
        board = nn.sigmoid(self.board(state))

        def embed(name: str, deviation: float) -> Array:
            init = nn.initializers.normal(deviation)
            return nn.Embed(self.spec.num_actions, bits, embedding_init=init, name=name)(action)

        moved = Blocks(self.architecture.dynamics_blocks)(
            board * embed("gate", 1.0) + embed("action", 0.3)
        )
        change = nn.Dense(bits, kernel_init=nn.initializers.zeros, name="change")(nn.relu(moved))
        # A gate can shut a cell out for good, so the board also has a way round.
        logits = _GAIN * (nn.Dense(bits, name="kept")(board) + change)
        features, windows = self._read(nn.sigmoid(logits).reshape(shape))
        # A game ends by a pattern, wherever it lies, or by the state of the whole board.
        anywhere = windows.max(axis=(1, 2))
        reward, discount = self.outcome(jnp.concatenate([anywhere, features], axis=-1))
        return jnp.concatenate([logits, features], axis=-1), reward, discount

    def predict(self, state: Array) -> tuple[Array, Array]:
        """Logits of the policy and of the value."""
        return self.prediction(state[:, -self.architecture.width :])

    def board(self, state: Array) -> Array:
        """Logits of the flattened observation."""
        return state[..., : self._bits]

    @property
    def _bits(self) -> int:
        return math.prod(self.spec.observation.shape)

    def _read(self, board: Array) -> tuple[Array, Array]:
        # A square multiplies cells together, and a pattern is a product of cells.
        windows = nn.relu(self.windows(board)) ** 2
        digests = self.digest(lax.collapse(windows, 0, 3))
        return self.tower(digests.reshape(len(board), -1)), windows


def is_small_board(spec: Spec) -> bool:
    obs = spec.observation
    return (
        isinstance(obs, jax.ShapeDtypeStruct)
        and (obs.ndim, obs.dtype) == (3, bool)
        and obs.size <= _MOST_BITS
        and not spec.factors
    )
