"""Tells one custom search from another, so that a run never resumes under a different one."""

import dataclasses
import functools
import inspect
from typing import Any


def fingerprint(part: Any, depth: int = 8) -> str:
    """Names and plain settings, through fields and closures. Nothing is ever imported by it."""
    if part is None or isinstance(part, bool | int | float | str):
        return repr(part)
    name = getattr(part, "__name__", type(part).__name__)
    inner: dict[str, Any] = {}
    if dataclasses.is_dataclass(part) and not isinstance(part, type):
        inner = {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
    elif isinstance(part, functools.partial):
        inner = {"function": part.func, "arguments": part.args, **part.keywords}
    elif isinstance(part, tuple):
        inner = {str(index): item for index, item in enumerate(part)}
    elif inspect.isfunction(part):
        inner = {"defaults": part.__defaults__} if part.__defaults__ else {}
        inner |= sorted(inspect.getclosurevars(part).nonlocals.items())
    if not (inner and depth):
        return name
    settings = (f"{key}={fingerprint(value, depth - 1)}" for key, value in inner.items())
    return f"{name}({', '.join(settings)})"
