"""A main network, ours or a user's, with whatever extra ones an agent's options call for."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.core.errors import UsageError
from muzero_jax.core.support import TURNS
from muzero_jax.core.types import PyTree, Spec
from muzero_jax.networks.board import BoardNetwork, is_small_board
from muzero_jax.networks.chance import ChanceNetwork
from muzero_jax.networks.config import Architecture
from muzero_jax.networks.efficient import Carry, Projector, ValuePrefix
from muzero_jax.networks.zero import ZeroNetwork

MakeNetwork = Callable[[Spec, int], nn.Module]
"""`(spec, num_bins)` to a module with `represent`, `predict` and, for MuZero, `dynamics`."""


def built_in(architecture: Architecture, spec: Spec, num_bins: int, dynamics: bool) -> nn.Module:
    shrinks = architecture.stem or architecture.downsampling
    on_board = architecture.layers == "board" and is_small_board(spec) and not shrinks
    kind = BoardNetwork if on_board else ZeroNetwork
    return kind(architecture, spec, num_bins, dynamics)


class Assembly(nn.Module):
    main: nn.Module
    projector: Projector | None = None
    prefix: ValuePrefix | None = None
    precision: str = "float32"  # that the main network gets its weights in
    chance: ChanceNetwork | None = None

    @property
    def imagines_boards(self) -> bool:
        return isinstance(self.main, BoardNetwork) and self.main.has_dynamics

    @nn.nowrap
    def apply(self, variables: PyTree, *inputs: PyTree, **options: Any) -> Any:  # type: ignore[override]
        main = jax.tree.map(lambda x: x.astype(self.precision), variables["params"]["main"])
        lowered = {"params": variables["params"] | {"main": main}}
        return nn.Module.apply(self, lowered, *inputs, **options)

    @nn.nowrap
    def weights(self, key: Array, spec: Spec, num_bins: int, has_dynamics: bool) -> PyTree:
        params = self.init(key, spec, num_bins, has_dynamics)
        if others := set(params) - {"params"}:
            raise UsageError(
                f"The network keeps state ({', '.join(others)}), and only weights are trained. "
                "Use LayerNorm in place of BatchNorm."
            )
        return params

    def represent(self, obs: PyTree) -> Array:
        return self.main.represent(obs)

    def dynamics(self, state: Array, action: Array) -> tuple[Array, Array, Array]:
        after, reward, discount = self.main.dynamics(state, action)
        return after.astype(state.dtype), reward.astype(jnp.float32), discount.astype(jnp.float32)

    def predict(self, state: Array) -> tuple[Array, Array]:
        policy, value = self.main.predict(state)
        return policy.astype(jnp.float32), value.astype(jnp.float32)

    def board(self, state: Array) -> Array:
        return self.main.board(state).astype(jnp.float32)

    def project(self, state: Array) -> tuple[Array, Array]:
        assert self.projector is not None
        return self.projector(state)

    def sum_rewards(self, carry: Carry, state: Array) -> tuple[Carry, Array]:
        assert self.prefix is not None
        return self.prefix(carry, state)

    def foresee(self, afterstate: Array) -> tuple[Array, Array]:
        assert self.chance is not None
        return self.chance.foresee(afterstate)

    def encode(self, afterstate: Array, observed: Array) -> Array:
        assert self.chance is not None
        return self.chance.encode(afterstate, observed)

    def resolve(self, afterstate: Array, code: Array) -> tuple[Array, Array, Array]:
        assert self.chance is not None
        state, reward, discount = self.chance.resolve(afterstate, code)
        return state.astype(afterstate.dtype), reward, discount

    def __call__(self, spec: Spec, num_bins: int, has_dynamics: bool) -> None:
        """Touches every parameter, for `init`, and explains what is wrong with a user's network."""
        for method in ("represent", "predict", "dynamics")[: 2 + has_dynamics]:
            if not hasattr(self.main, method):
                raise UsageError(f"The network needs a method {method!r}. See docs/your-own.md.")
        count = 2  # of samples, since one would hide a missing batch axis
        obs = jax.tree.map(lambda x: jnp.zeros((count, *x.shape), x.dtype), spec.observation)
        state = self.represent(obs)
        if not isinstance(state, Array) or state.shape[:1] != (count,):
            raise UsageError("The network's `represent` must return one array, batch axis first.")
        _expect("predict", self.main.predict(state), (count, spec.num_actions), (count, num_bins))
        if has_dynamics:
            found = self.main.dynamics(state, jnp.zeros((count, *spec.action_shape), jnp.int32))
            _expect("dynamics", found, state.shape, (count, num_bins), (count, TURNS.size))
        if self.projector is not None:
            self.projector(state)
        if self.prefix is not None:
            self.prefix(self.prefix.start(count), state)
        if self.chance is not None:
            self.foresee(state)
            self.resolve(state, self.encode(state, state))


def _expect(method: str, found: PyTree, *shapes: tuple[int, ...]) -> None:
    actual = tuple(x.shape for x in jax.tree.leaves(found))
    if actual != shapes:
        raise UsageError(
            f"For a batch of 2, the network's `{method}` must return shapes {shapes}, not {actual}."
        )
