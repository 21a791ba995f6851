"""Makes the tree that a search starts from."""

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array, lax

from muzero_jax.search.lots import draw_lots
from muzero_jax.search.noise import LOWEST
from muzero_jax.search.table import FIELDS, NO_NODE, take
from muzero_jax.search.tree import Candidates, CompactTree, Layout


def check_root(root: mctx.RootFnOutput, invalid_actions: Array | None) -> Array:
    """Checks the root's shapes, and returns the invalid actions as a boolean mask."""
    shape = jnp.shape(root.prior_logits)
    if len(shape) != 2 or 0 in shape:
        raise ValueError(f"root.prior_logits must have shape [batch, actions], not {shape}")
    if jnp.shape(root.value) != shape[:1]:
        raise ValueError(f"root.value must have shape {shape[:1]}, not {jnp.shape(root.value)}")
    for leaf in jax.tree.leaves(root.embedding):
        if jnp.shape(leaf)[:1] != shape[:1]:
            raise ValueError(
                f"every array in root.embedding must lead with the batch size {shape[0]}, "
                f"but one has shape {jnp.shape(leaf)}"
            )
    if invalid_actions is None:
        return jnp.zeros_like(root.prior_logits, bool)
    if jnp.shape(invalid_actions) != shape:
        raise ValueError(
            f"invalid_actions must have shape {shape}, not {jnp.shape(invalid_actions)}"
        )
    return jnp.asarray(invalid_actions).astype(bool)


def plant(
    key: Array,
    root: mctx.RootFnOutput,
    invalid: Array,
    noise: Array | None,
    layout: Layout,
    children: Array | None,
    best: Array | None,
) -> CompactTree:
    """A tree of just the root, whose logits are masked. It will get the `[B, A]` `children`."""
    logits, value = root.prior_logits, root.value.astype(jnp.float32)
    batch_size, num_nodes = len(value), layout.capacity + 1

    if batch_size * max(num_nodes * len(FIELDS), logits.shape[-1]) >= 2**31:
        raise ValueError("batch * (simulations + 1) must be below 2**27, and batch * actions 2**31")

    def first_node(array: Array) -> Array:
        # The copies in unused nodes are never read, and cost less than zeros around the first.
        return jnp.broadcast_to(array[:, None], (batch_size, num_nodes, *array.shape[1:]))

    # The root's record: its value twice, one visit and no parent.
    holds_value = np.isin(list(FIELDS), ["value", "raw_value"])[None]
    others = np.array(
        [[{"visits": 1, "parent": NO_NODE}.get(name, 0) for name in FIELDS]], np.int32
    )
    record = jnp.where(holds_value, lax.bitcast_convert_type(value, jnp.int32)[:, None], others)
    is_root = (jnp.arange(num_nodes) == 0)[None, :, None]
    zero = jnp.zeros_like(value)
    # Slots can be the largest array after the logits.
    slot_type = jnp.int16 if num_nodes < 2**15 else jnp.int32
    return CompactTree(
        nodes=jnp.where(is_root, first_node(record), 0),
        slots=jnp.zeros_like(value, slot_type, (batch_size, num_nodes, layout.slots)),
        logits=first_node(
            jnp.pad(logits, ((0, 0), (0, layout.outcomes)), constant_values=-jnp.inf)
        ),
        embeddings=jax.tree.map(first_node, root.embedding),
        candidates=list_candidates(key, logits, invalid, noise, children, best),
        root_invalid_actions=invalid,
        root_logits=logits,
        root_value=value,
        root_noise=noise,
        q_bounds=jnp.stack([zero + jnp.inf, zero - jnp.inf], axis=-1),
        layout=layout,
        size=jnp.ones_like(value, jnp.int32),
        finite=jnp.ones_like(value, bool),
    )


def list_candidates(
    key: Array,
    logits: Array,
    invalid: Array,
    noise: Array | None,
    children: Array | None,
    best: Array | None,
) -> Candidates:
    """Each root's `best` actions and an entry for the others, or all of them in order."""
    # `mask_logits` has put the highest at 0. As in mctx, a root with none legal tries action 0.
    mass = jnp.sum(jnp.exp(logits), axis=-1, keepdims=True)
    stuck = mass == 0
    mass = jnp.where(stuck, invalid.shape[-1], mass)
    has_rest = best is not None
    action = jnp.zeros_like(invalid, jnp.int32) + lax.broadcasted_iota(jnp.int32, logits.shape, 1)
    if best is not None:
        action = jnp.pad(best, ((0, 0), (0, 1)), constant_values=NO_NODE)

    row_starts = lax.broadcasted_iota(jnp.int32, action.shape, 0) * logits.shape[-1]

    def listed(array: Array | None, otherwise: Array) -> Array:
        if array is None:
            return jnp.zeros_like(action, otherwise.dtype)
        if not has_rest:
            return array
        chosen = take(array.reshape(-1), row_starts + jnp.maximum(action, 0))
        return jnp.where(action == NO_NODE, otherwise, chosen)

    logits = listed(jnp.where(stuck, 0, logits), jnp.float32(LOWEST))
    if has_rest:
        others = jnp.maximum(mass - jnp.sum(jnp.exp(logits), axis=-1, keepdims=True), 0)
        logits = jnp.where(action == NO_NODE, jnp.log(others), logits)
    logits -= jnp.log(mass)
    # In two dimensions LLVM would take long to unroll each row's exponentials.
    flat = lax.optimization_barrier(logits.reshape(-1)) if has_rest else logits
    return Candidates(
        action=action,
        logits=logits,
        prior=jnp.exp(flat).reshape(logits.shape),
        noise=listed(noise, jnp.float32(0)),
        lots=draw_lots(key, action.shape, stream=1),
        legal=~listed(invalid, jnp.bool_(True)) | (stuck & (action == 0)),
        num_legal=jnp.maximum(jnp.sum(~invalid, axis=-1, dtype=jnp.int32), 1),
        child=listed(children, jnp.int32(0)),
        standing=jnp.zeros_like(action, shape=(len(action), 3, action.shape[1])),
        earlier_visits=None,
    )


def best_actions(
    key: Array, merit: Array, invalid: Array, children: Array | None, count: int, can_tie: bool
) -> Array:
    """Each root's `count` candidates: the children that it has, then the legal ones by merit."""
    merit = jnp.where(invalid, -jnp.inf, jnp.maximum(merit, LOWEST))
    merit = merit if children is None else jnp.where(children > 0, jnp.inf, merit)
    top, actions = lax.top_k(merit, count)
    if not can_tie:
        return actions
    cut = jnp.min(top, axis=-1, keepdims=True)
    # Lots decide who gets in among the legal actions that tie at the cut.
    lots = jnp.where(invalid, 0, draw_lots(key, merit.shape)).astype(jnp.float32)
    return lax.top_k(jnp.where(merit > cut, jnp.inf, jnp.where(merit == cut, lots, -1)), count)[1]
