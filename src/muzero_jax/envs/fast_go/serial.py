"""Runs one game's code over a batch: on a CPU game after game, so each pays for its own loops."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from muzero_jax.search.forms import Kernel, default_form


def game_by_game[T](function: Callable[..., T]) -> Callable[..., T]:
    """The same function, which under `vmap` is one compiled kernel with real branches."""
    if default_form() != "serial":
        return function
    wrapped = custom_vmap(function)

    @wrapped.def_vmap
    def over_batch(games: int, batched: list[Any], *arguments: Any) -> tuple[Any, Any]:
        def of_game(index: Array) -> T:
            def take(is_batched: bool, x: Array) -> Array:
                return lax.dynamic_index_in_dim(x, index, keepdims=False) if is_batched else x

            return function(*jax.tree.map(take, tuple(batched), arguments))

        def fill(outputs: T, index: Array) -> T:
            return jax.tree.map(
                lambda rows, row: lax.dynamic_update_index_in_dim(rows, row, index, 0),
                outputs,
                of_game(index),
            )

        shapes = jax.eval_shape(of_game, jnp.int32(0))
        blank = jax.tree.map(lambda x: jnp.zeros((games, *x.shape), x.dtype), shapes)
        return Kernel(fill, blank, jnp.int32(0)).repeat(games), jax.tree.map(lambda _: True, shapes)

    return wrapped
