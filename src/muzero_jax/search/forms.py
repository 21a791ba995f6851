"""The two ways to run per-tree work over a batch.

`serial` walks one tree after another inside a single compiled kernel, which suits a CPU: each tree
pays for its own depth and width only, and nothing is dispatched between operations. `batched` moves
all trees one level at a time, which suits an accelerator.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend import core

from muzero_jax.search.table import put

Form = Literal["serial", "batched"]
T = TypeVar("T")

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
    xor
    """.split()  # noqa: SIM905
)
# XLA hands plain reductions of 4,096 numbers or more to a library, which a kernel cannot call.
_WIDEST_REDUCTION = 2048


def default_form() -> Form:
    compiled_for_cpu = jax.default_backend() == "cpu" and not jax.config.jax_disable_jit
    return "serial" if compiled_for_cpu else "batched"


def map_trees(visit: Callable[[Array, Form], T], rows: Array, form: Form) -> T:
    """Stacks `visit(row, form)`, which only reads, over the trees."""
    if form == "serial":
        traced, shapes = jax.make_jaxpr(lambda row: visit(row, form), return_shape=True)(rows[0])
        if _fits_a_kernel(traced.jaxpr):

            def step(inputs: list[Array], stacks: list[Array], row: Array) -> list[Array]:
                outputs = jax.core.eval_jaxpr(traced.jaxpr, inputs, row)
                return [
                    put(a, (row,), jnp.asarray(b)) for a, b in zip(stacks, outputs, strict=True)
                ]

            leaves, structure = jax.tree.flatten(shapes)

            def empty(rows: Array) -> list[Array]:
                return [jnp.zeros_like(rows, x.dtype, rows.shape + x.shape) for x in leaves]

            return structure.unflatten(_run_kernel(step, traced.consts, empty, rows, len(rows)))
    return jax.vmap(lambda row: visit(row, "batched"))(rows)


def update_trees(update: Callable[[T, Array], T], state: T, rows: Array, form: Form) -> T:
    """Applies `update(state, row)`, where `row` is one tree's index or all of `rows`."""
    if form == "serial":
        traced = jax.make_jaxpr(update)(state, rows[0])
        if _fits_a_kernel(traced.jaxpr):

            def step(inputs: list[Array], leaves: list[Array], row: Array) -> Any:
                return jax.core.eval_jaxpr(traced.jaxpr, inputs, *leaves, row)

            leaves, structure = jax.tree.flatten(state)
            return structure.unflatten(_run_kernel(step, traced.consts, list, leaves, len(rows)))
    return update(state, rows)


def _run_kernel(
    step: Callable[[list[Array], list[Array], Array], list[Array]],
    inputs: list[Array],
    start: Callable[[Any], list[Array]],
    seed: Any,
    count: int,
) -> Any:
    """Loops `step(inputs, state, row)` from the state `start(seed)`, in one kernel."""

    @jax.jit
    def kernel(inputs: list[Array], seed: Any) -> Any:
        trips = count + _zero_from(jax.tree.leaves((inputs, seed)))
        return lax.fori_loop(
            jnp.zeros_like(trips), trips, lambda row, state: step(inputs, state, row), start(seed)
        )

    # Batching would put scatters into the kernel, so under `vmap` it is called in a loop.
    @sequential_vmap
    def call(inputs: list[Array], seed: Any) -> Any:
        # The barrier stops XLA from moving a constant inside, which would leave its input unused.
        inputs, seed = lax.optimization_barrier((inputs, seed))
        # The attribute with which XLA marks the small loops that it compiles whole.
        return set_xla_metadata(kernel(inputs, seed), xla_cpu_small_call="true", inlineable="false")

    return call(inputs, seed)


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
        if (
            name.startswith("reduce")
            and len(equation.outvars) == 1
            and equation.invars[0].aval.size > _WIDEST_REDUCTION
        ):  # type: ignore[attr-defined]
            return False
        inner = core.jaxprs_in_params(equation.params)
        return name in _KERNEL_PRIMITIVES and all(map(_fits_a_kernel, inner))

    return all(map(fits, jaxpr.eqns))
