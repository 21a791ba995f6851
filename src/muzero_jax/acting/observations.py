"""What a user's own loop has seen, as a `TimeStep` of one row."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from muzero_jax.core.errors import UsageError
from muzero_jax.core.history import push, start
from muzero_jax.core.types import PyTree, TimeStep
from muzero_jax.envs.task import Task


def observed(
    task: Task,
    history: int,
    observation: PyTree,
    legal: ArrayLike | None,
    past: Sequence[tuple[PyTree, Any]] | None,
) -> TimeStep:
    actions = task.spec.num_actions
    if legal is None and task.masked:
        raise UsageError(f"{task.name} needs `legal`, the mask of moves that can be made.")
    mask = np.ones(actions, bool) if legal is None else np.asarray(legal, bool)
    if mask.shape != (actions,) or not mask.any():
        raise UsageError(f"Expected a mask of shape {(actions,)} with a legal move.")
    obs = _frame(task, observation)
    if history > 1:
        if past is None:
            raise UsageError(
                f"This agent sees {history} steps. Give `past`, the episode's earlier "
                "(observation, action) pairs; at its start that is []."
            )
        recent = list(past)[-history:]
        first, *later = *(_frame(task, seen) for seen, _ in recent), obs
        obs = start(first, history, task.spec.action_shape)
        for (_, action), frame in zip(recent, later, strict=True):
            taken = task.codec.encode(action) if task.codec else action
            obs = push(obs, frame, jnp.array([taken], jnp.int32), jnp.zeros(1, bool))
    step: TimeStep = jax.device_put(TimeStep.showing(obs, mask[None]))
    return step


def _frame(task: Task, observation: PyTree) -> PyTree:
    def convert(like: jax.ShapeDtypeStruct, given: ArrayLike) -> np.ndarray:
        array = np.asarray(given)
        if array.shape != like.shape:
            raise ValueError(f"it has shape {array.shape}")
        if like.dtype == np.uint8 and not np.array_equal(array, array.astype(np.uint8)):
            raise ValueError("its pixels are not whole numbers from 0 to 255")
        return array.astype(like.dtype)[None]

    try:
        return jax.tree.map(convert, task.spec.observation, task.encode(observation))
    except (ValueError, TypeError, KeyError, IndexError) as error:
        shapes = jax.tree.map(lambda x: x.shape, task.spec.observation)
        raise UsageError(f"Expected an observation of shape {shapes}, but {error}.") from None
