"""Small random changes to training images, which leave what they show the same."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.core.types import History, PyTree


def augment(key: Array, obs: PyTree, shift: int, intensity: float) -> PyTree:
    """Changes the uint8 images of `[B]` observations. A history's frames all change alike."""
    frames = obs.frames if isinstance(obs, History) else obs
    row_axis = 1 + isinstance(obs, History)
    count = len(jax.tree.leaves(frames)[0])
    shift_key, intensity_key = jax.random.split(key)
    corners = jax.random.randint(shift_key, (count, 2), 0, 2 * shift + 1, jnp.int32)
    factors = 1 + intensity * jnp.clip(jax.random.normal(intensity_key, (count,)), -2, 2)

    def change(image: Array, corner: Array, factor: Array) -> Array:
        for axis, start in zip((row_axis - 1, row_axis), corner, strict=True):
            padding = [(shift, shift) if i == axis else (0, 0) for i in range(image.ndim)]
            padded = jnp.pad(image, padding, mode="edge")
            image = lax.dynamic_slice_in_dim(padded, start, image.shape[axis], axis)
        return jnp.clip(jnp.round(image * factor), 0, 255).astype(jnp.uint8)

    def change_images(x: Array) -> Array:
        is_image = x.dtype == jnp.uint8 and x.ndim - row_axis in (2, 3)
        return jax.vmap(change)(x, corners, factors) if is_image else x

    frames = jax.tree.map(change_images, frames)
    return obs._replace(frames=frames) if isinstance(obs, History) else frames
