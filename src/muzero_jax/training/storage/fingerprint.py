"""Tells a script's own parts from others, so that a run does not resume with different ones."""

import dataclasses
import functools
import inspect
import zlib
from typing import Any

import numpy as np


def fingerprint(part: Any, depth: int = 8) -> str:
    """Names and plain settings, through fields and closures. Nothing is ever imported by it."""
    if part is None or isinstance(part, bool | int | float | str):
        return repr(part)
    if isinstance(part, np.ndarray) and part.dtype != object:
        return f"array{zlib.crc32(part.tobytes()):08x}"
    name = getattr(part, "__name__", type(part).__name__)
    inner: dict[str, Any] = {}
    if dataclasses.is_dataclass(part) and not isinstance(part, type):
        inner = {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
    elif isinstance(part, functools.partial):
        inner = {"function": part.func, "arguments": part.args, **part.keywords}
    elif isinstance(part, tuple):
        inner = {str(index): item for index, item in enumerate(part)}
    elif isinstance(part, dict):
        inner = {str(key): item for key, item in part.items()}
    elif inspect.isfunction(part):
        inner = {"defaults": part.__defaults__} if part.__defaults__ else {}
        inner |= sorted(inspect.getclosurevars(part).nonlocals.items())
        if name == "<lambda>":  # it has no name to go by
            inner |= {"names": part.__code__.co_names, "constants": part.__code__.co_consts}
    elif not (isinstance(part, type) or inspect.ismodule(part)):
        # What a cached property stores comes and goes. Far down lie other libraries' workings.
        stored = getattr(part, "__dict__", {})
        inner = {key: item for key, item in stored.items() if not hasattr(type(part), key)}
        depth = min(depth, 2)
    if not (inner and depth):
        return name
    settings = (f"{key}={fingerprint(value, depth - 1)}" for key, value in inner.items())
    return f"{name}({', '.join(settings)})"
