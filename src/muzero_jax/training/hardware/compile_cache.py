"""Keeps compiled programs between processes, so that a second start skips compiling."""

import os

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache

_MOST_BYTES = 2**31
_FEWEST_SECONDS = 0.1  # of compiling. Most commands have several programs under JAX's own 1 s
# For programs that run once, where optimising would take longer than it saves.
UNOPTIMISED = {"xla_backend_optimization_level": 0}


def enable() -> None:
    """In the user's cache folder, unless they have chosen one. Never in a run's: it holds code."""
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", _FEWEST_SECONDS)
    if jax.config.values["jax_compilation_cache_dir"] is None:
        compilation_cache.set_cache_dir(platformdirs.user_cache_dir("muzero-jax"))
        jax.config.update("jax_compilation_cache_max_size", _MOST_BYTES)
        compilation_cache.reset_cache()  # an earlier compilation may have found none
