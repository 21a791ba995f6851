"""MuZero and AlphaZero in JAX. Names load on first use, so that importing this is instant."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from muzero_jax.core.errors import NonFiniteError, UsageError
    from muzero_jax.core.types import History, Spec, TimeStep
    from muzero_jax.envs.check import check_env
    from muzero_jax.presets import preset
    from muzero_jax.training.cluster import join
    from muzero_jax.training.config import Config
    from muzero_jax.training.loggers import TensorBoard
    from muzero_jax.training.run import Run, train
    from muzero_jax.training.trained import TrainedAgent, load

__all__ = [
    "Config",
    "History",
    "NonFiniteError",
    "Run",
    "Spec",
    "TensorBoard",
    "TimeStep",
    "TrainedAgent",
    "UsageError",
    "check_env",
    "join",
    "load",
    "preset",
    "train",
]

_HOMES = {
    "Config": "training.config",
    "History": "core.types",
    "NonFiniteError": "core.errors",
    "Run": "training.run",
    "Spec": "core.types",
    "TensorBoard": "training.loggers",
    "TimeStep": "core.types",
    "TrainedAgent": "training.trained",
    "UsageError": "core.errors",
    "check_env": "envs.check",
    "join": "training.cluster",
    "load": "training.trained",
    "preset": "presets",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name == "search":
        return importlib.import_module(f"{__name__}.search")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
