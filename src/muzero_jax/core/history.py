"""Observations made of the latest frames: kept up while acting, and rebuilt from replay."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.core.types import History, PyTree, Spec


def remembering(spec: Spec, length: int) -> Spec:
    if length == 1:
        return spec
    frames = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((length, *x.shape), x.dtype), spec.observation
    )
    actions: PyTree = jax.ShapeDtypeStruct((length, *spec.action_shape), jnp.int32)
    return dataclasses.replace(spec, observation=History(frames, actions))


def start(frame: PyTree, length: int, action_shape: tuple[int, ...] = ()) -> History:
    """The histories of a batch of episodes that begin with these frames."""
    frames = jax.tree.map(lambda x: jnp.zeros((len(x), length, *x.shape[1:]), x.dtype), frame)
    count = len(jax.tree.leaves(frame)[0])
    empty = History(frames, jnp.full((count, length, *action_shape), -1, jnp.int32))
    return push(empty, frame, empty.actions[:, 0], jnp.ones(count, bool))


def push(history: History, frame: PyTree, action: Array, first: Array) -> History:
    """Adds the frame that an action led to, or starts anew where it is an episode's first."""
    pushed = jax.tree.map(
        lambda old, new: jnp.concatenate([old[:, 1:], new[:, None]], axis=1),
        history,
        History(frame, action),
    )
    length = history.actions.shape[1]
    older = (jnp.arange(length) < length - 1)[None]
    return _forget(pushed, first[:, None] & older, first[:, None])


def newest(obs: PyTree) -> PyTree:
    """All of a batch of observations that replay need store."""
    return jax.tree.map(lambda x: x[:, -1], obs.frames) if isinstance(obs, History) else obs


def latest(obs: PyTree, length: int) -> PyTree:
    """What an agent with a history of `length` sees of one that may be longer."""
    return newest(obs) if length == 1 else jax.tree.map(lambda x: x[:, -length:], obs)


def rebuild(frames: PyTree, action: Array, last: Array, length: int) -> History:
    """`[B, T]` histories from `[B, length + T]` rows, whose first `length` lead up to them."""
    count = last.shape[1] - length

    def stack(rows: Array, lag: int = 0) -> Array:
        offsets = range(1 - lag, 1 - lag + length)
        return jnp.stack([rows[:, offset : offset + count] for offset in offsets], axis=2)

    episode = jnp.cumsum(last, axis=1) - last
    current = episode[:, length:, None]
    history = History(jax.tree.map(stack, frames), stack(action, lag=1))
    return _forget(history, stack(episode) != current, stack(episode, lag=1) != current)


def _forget(history: History, frames: Array, actions: Array) -> History:
    def clear(mask: Array, x: Array, nothing: int) -> Array:
        mask = mask.reshape(*mask.shape, *[1] * (x.ndim - mask.ndim))
        return jnp.where(mask, jnp.array(nothing, x.dtype), x)

    cleared = jax.tree.map(lambda x: clear(frames, x, 0), history.frames)
    return History(cleared, clear(actions, history.actions, -1))
