"""Rows in fewer bytes, with nothing lost."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero_jax.core.types import PyTree, Spec


@dataclasses.dataclass(frozen=True)
class Packing:
    """Works on dictionaries of `Step`'s fields, each with two leading axes."""

    spec: Spec

    def pack(self, rows: dict[str, PyTree]) -> dict[str, PyTree]:
        policy = rows["policy"]
        if self._sparse:
            weights, actions = lax.top_k(policy, self.spec.max_legal or 0)
            policy = (weights, actions.astype(np.min_scalar_type(self.spec.num_actions)))
        obs = jax.tree.map(self._pack_frame, self.spec.observation, rows["obs"])
        return rows | {"obs": obs, "legal": _to_bits(rows["legal"]), "policy": policy}

    def unpack(self, rows: dict[str, PyTree]) -> dict[str, PyTree]:
        policy, width = rows["policy"], self.spec.num_actions
        if self._sparse:
            weights, actions = policy
            policy = jnp.zeros((*weights.shape[:2], width), weights.dtype)
            policy = jnp.put_along_axis(
                policy, actions.astype(jnp.int32), weights, -1, inplace=False
            )
        obs = jax.tree.map(self._unpack_frame, self.spec.observation, rows["obs"])
        return rows | {"obs": obs, "legal": _from_bits(rows["legal"], (width,)), "policy": policy}

    @property
    def _sparse(self) -> bool:
        return 2 * (self.spec.max_legal or self.spec.num_actions) < self.spec.num_actions

    def _pack_frame(self, like: jax.ShapeDtypeStruct, frame: Array) -> PyTree:
        if self.spec.scalar_planes:
            return _to_bits(frame != 0), frame[:, :, 0, 0, np.array(self.spec.scalar_planes)]
        if like.dtype == bool or self.spec.scalar_planes is not None:
            return _to_bits(frame != 0)
        # Flat, because an accelerator pads short trailing axes.
        return frame.reshape(*frame.shape[:2], -1)

    def _unpack_frame(self, like: jax.ShapeDtypeStruct, packed: PyTree) -> Array:
        if planes := self.spec.scalar_planes:
            bits, scalars = packed
            filled = jnp.ones((*scalars.shape[:2], like.shape[-1]), like.dtype)
            filled = filled.at[..., np.array(planes)].set(scalars)
            return _from_bits(bits, like.shape) * filled[:, :, None, None]
        if like.dtype == bool or self.spec.scalar_planes is not None:
            return _from_bits(packed, like.shape).astype(like.dtype)
        return packed.reshape(*packed.shape[:2], *like.shape)


def _to_bits(flags: Array) -> Array:
    return jnp.packbits(flags.reshape(*flags.shape[:2], -1), axis=-1)


def _from_bits(bits: Array, shape: tuple[int, ...]) -> Array:
    flags = jnp.unpackbits(bits, axis=-1, count=math.prod(shape))
    return flags.reshape(*bits.shape[:2], *shape) > 0
