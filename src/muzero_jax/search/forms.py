"""The ways to run per-tree work over a batch.

`serial` walks one tree after another inside a single compiled kernel, which suits a CPU: each tree
pays for its own depth and width only, and nothing is dispatched between operations. `batched` moves
all trees one level at a time. `one_hot` does so with no gather or scatter on the tree's statistics,
which suits a TPU. `sweep` works on all levels at once, which suits a GPU.
"""

from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend import core

from muzero_jax.search import one_hot
from muzero_jax.search.table import row_indices

Form = Literal["serial", "batched", "sweep", "one_hot"]

# What XLA's CPU back end can emit inside one kernel. Sorts, scatters, products of matrices and
# callbacks need its runtime, so a rule that uses one runs batched.
_KERNEL_PRIMITIVES = frozenset(
    """
    abs add add_any and argmax argmin atan2 bitcast_convert_type broadcast_in_dim cbrt ceil clamp
    closed_call concatenate cond convert_element_type copy cos custom_jvp_call div dynamic_slice
    dynamic_update_slice eq erf erf_inv exp exp2 expm1 floor gather ge gt integer_pow iota
    is_finite jit le log log1p logistic lt max min mul ne neg nextafter not optimization_barrier or
    pad pow pvary random_bits random_fold_in random_gamma random_seed random_split random_unwrap
    random_wrap reduce reduce_and reduce_max reduce_min reduce_or reduce_prod reduce_sum rem
    reshape rev round rsqrt scan select_n shift_left shift_right_arithmetic shift_right_logical
    sign sin slice split sqrt square squeeze stack stop_gradient sub tanh transpose unstack while
    xla_metadata_value xor
    """.split()  # noqa: SIM905
)
# XLA hands plain reductions of 4,096 numbers or more to a library, which a kernel cannot call.
_WIDEST_REDUCTION = 2048
# A sweep works on every node in every simulation, which in the end costs more than loops do.
_MOST_SWEPT = 2**25
# From this version on XLA seals a loop of sealed steps itself, and a second seal slows the compile.
_SEALS_LOOPS = jax.__version_info__ >= (0, 12)


def default_form(slots: int = 0) -> Form:
    """For a batch of trees with so many `slots` for children in all."""
    backend = jax.default_backend()
    if backend == "cpu":
        return "batched" if jax.config.values["jax_disable_jit"] else "serial"
    if backend == "tpu":
        return "one_hot"
    return "sweep" if slots <= _MOST_SWEPT else "batched"


def form_of(row: Array) -> Form:
    return "batched" if row.ndim else "serial"


def update_trees[T](update: Callable[[T, Array], T], state: T, batch: Array, form: Form) -> T:
    """Applies `update(state, row)`, where `row` is one index into `batch` or all of them."""
    rows = row_indices(batch)
    if form == "serial" and (kernel := Kernel(update, state, rows[0])).fits:
        return kernel.repeat(len(batch))
    # On a GPU a masked write fuses with its neighbours, where a scatter is a kernel of its own.
    with one_hot.used(reads=form == "one_hot", writes=form in ("one_hot", "sweep")):
        return update(state, rows)


class Kernel[T]:
    """`step(state, index)`, to be repeated inside one compiled function on a CPU."""

    def __init__(self, step: Callable[[T, Array], T], state: T, index: Array) -> None:
        self._state, self._traced = state, jax.make_jaxpr(step)(state, index)
        self._zero = jnp.zeros_like(index)  # under `shard_map` it varies as the index does
        self.fits = _fits_a_kernel(self._traced.jaxpr)

    def repeat(self, count: int | Array) -> T:
        once = isinstance(count, int) and count == 1

        def loop(count: Array, inputs: list[Array], leaves: list[Array]) -> list[Array]:
            @sealed
            def step(index: Array, leaves: list[Array]) -> list[Array]:
                return jax.core.eval_jaxpr(self._traced.jaxpr, inputs, *leaves, index)

            zero = jnp.zeros_like(count)
            if once and _SEALS_LOOPS:  # XLA would seal even a loop of one trip
                return step(zero, leaves)
            return lax.fori_loop(zero, count, step, leaves)

        @sealed
        def sealed_loop(count: Array, inputs: list[Array], leaves: list[Array]) -> list[Array]:
            return loop(count + _zero_from(inputs + leaves), inputs, leaves)

        # Batching would put scatters into the kernel, so under `vmap` it is called in a loop.
        @sequential_vmap
        def call(*arguments: Any) -> list[Array]:
            # Barriers stop XLA from moving a constant inside. JAX 0.12 would make it again at
            # every step, and 0.10 would abort on the input left unused.
            arguments = jax.tree.map(lax.optimization_barrier, arguments)
            return (loop if _SEALS_LOOPS else sealed_loop)(*arguments)

        leaves, structure = jax.tree.flatten(self._state)
        outputs = call(self._zero + jnp.int32(count), list(self._traced.consts), leaves)
        return jax.tree.unflatten(structure, outputs)


def sealed[T](function: Callable[..., T], form: Form = "serial") -> Callable[..., T]:
    """In the serial form, has XLA compile `function` as one piece.

    Given several cores, JAX 0.12 takes a kernel apart again, at 30 times the cost, if a loop or
    branch in it has two independent operations on large arrays. A sealed one has one operation.
    """

    def call(*arguments: Any) -> T:
        # The attribute with which XLA marks the small loops that it compiles whole.
        outputs = jax.jit(function)(*arguments)
        return set_xla_metadata(outputs, xla_cpu_small_call="true", inlineable="false")

    return call if form == "serial" else function


def _zero_from(arrays: list[Array]) -> Array:
    """A zero that XLA believes to depend on each array: JAX 0.10 aborts on an unused input."""
    bits = jnp.int32(0)
    for array in arrays:
        if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
            array = jax.random.key_data(array)
        if array.size:
            first = lax.slice(array, (0,) * array.ndim, (1,) * array.ndim)
            bits = lax.add(bits, lax.convert_element_type(lax.reshape(first, ()), jnp.int32))
    return lax.population_count(bits) >> 6


def _fits_a_kernel(jaxpr: core.Jaxpr) -> bool:
    def fits(equation: core.JaxprEqn) -> bool:
        name = equation.primitive.name
        is_plain_reduction = name.startswith("reduce") and len(equation.outvars) == 1
        operand: Any = equation.invars[0].aval if is_plain_reduction else None
        if is_plain_reduction and operand.size > _WIDEST_REDUCTION:
            return False
        inner = core.jaxprs_in_params(equation.params)
        return name in _KERNEL_PRIMITIVES and all(map(_fits_a_kernel, inner))

    return all(map(fits, jaxpr.eqns))
