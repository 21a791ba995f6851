"""What is asked of either kind of environment, and how a failure is put to its author."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from muzero_jax.core.actions import Actions
from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import PyTree, Spec

_NOT_TRACEABLE = (
    jax.errors.JAXTypeError,
    jax.errors.JAXIndexError,
    jax.errors.UnexpectedTracerError,
)


@contextlib.contextmanager
def users_code(what: str) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        if isinstance(error, _NOT_TRACEABLE):
            raise UsageError(
                f"{what} failed under `jax.jit` and `jax.vmap`. Use `jax.numpy` for NumPy and "
                f"`jnp.where` for `if`, and keep no state on `self`. {cause}"
            ) from error
        raise UsageError(f"{what} raised {cause}") from error


def require(condition: Any, message: str) -> None:
    if not condition:
        raise UsageError(message)


def require_finite(values: PyTree, what: str) -> None:
    with np.errstate(over="ignore"):
        finite = all(np.isfinite(np.asarray(x, np.float32)).all() for x in jax.tree.leaves(values))
    require(finite, f"{what} holds NaN or infinity, which would spread to the network. Clip it.")


def require_a_move(legal: Any, spec: Spec, method: str) -> None:
    require(
        Actions.of(spec).by_factor(legal, False).any(-1).all(),
        f"After `{method}` no action is legal, but the episode goes on. End it, or add a pass.",
    )


def describe(tree: PyTree) -> str:
    return str(jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", tree)).replace("'", "")
