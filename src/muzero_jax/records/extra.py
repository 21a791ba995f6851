"""The libraries that are an extra, because they are under the GPL."""

import functools
import importlib
from typing import Any

from muzero_jax.core.errors import UsageError


@functools.cache
def library(module: str) -> Any:
    """A module of python-chess or python-shogi."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        game = module.partition(".")[0]
        raise UsageError(
            f"Reading and writing {game} needs python-{game}, which is in the extra 'notation'. "
            "From the clone, run: pip install '.[notation]'"
        ) from None
