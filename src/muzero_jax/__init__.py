"""MuZero and AlphaZero in JAX. Names load on first use, so that importing this is instant."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from muzero_jax.agents.tabular import evaluate_policy, value_iteration
    from muzero_jax.core.errors import NonFiniteError, UsageError
    from muzero_jax.core.types import History, Spec, TimeStep
    from muzero_jax.envs.check import check_env
    from muzero_jax.envs.mdp import FiniteMdp
    from muzero_jax.presets import preset
    from muzero_jax.training.config import Config, override
    from muzero_jax.training.hardware.cluster import join
    from muzero_jax.training.ladder import ladder, saved_iterations
    from muzero_jax.training.loggers import TensorBoard
    from muzero_jax.training.run import Run, train
    from muzero_jax.training.trained import TrainedAgent, load

__all__ = [
    "Config",
    "FiniteMdp",
    "History",
    "NonFiniteError",
    "Run",
    "Spec",
    "TensorBoard",
    "TimeStep",
    "TrainedAgent",
    "UsageError",
    "check_env",
    "evaluate_policy",
    "join",
    "ladder",
    "load",
    "override",
    "preset",
    "saved_iterations",
    "train",
    "value_iteration",
]

_HOMES = {
    "Config": "training.config",
    "FiniteMdp": "envs.mdp",
    "History": "core.types",
    "NonFiniteError": "core.errors",
    "Run": "training.run",
    "Spec": "core.types",
    "TensorBoard": "training.loggers",
    "TimeStep": "core.types",
    "TrainedAgent": "training.trained",
    "UsageError": "core.errors",
    "check_env": "envs.check",
    "evaluate_policy": "agents.tabular",
    "join": "training.hardware.cluster",
    "ladder": "training.ladder",
    "load": "training.trained",
    "override": "training.config",
    "preset": "presets",
    "saved_iterations": "training.ladder",
    "train": "training.run",
    "value_iteration": "agents.tabular",
}


def __getattr__(name: str) -> Any:
    if name == "search":
        return importlib.import_module(f"{__name__}.search")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
