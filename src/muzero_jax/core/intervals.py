"""How far a mean over a few samples may be from the true one."""

import math
from typing import Any

import numpy as np


def student_t(degrees: int) -> float:
    """The 97.5th percentile of Student's t. scipy does not come with every version of JAX."""
    # With t = sqrt(degrees) tan(angle), the density is a power of the cosine on a finite range.
    edges = np.linspace(0, np.pi / 2, 20_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (degrees - 1))
    return math.sqrt(degrees) * math.tan(np.interp(0.95, mass / mass[-1], edges[1:]))


def interval(values: Any) -> tuple[Any, Any]:
    """The mean over the first axis, and half its 95% interval, which one sample does not have."""
    count, mean = len(values), np.mean(values, axis=0)
    if count == 1:
        return mean, None
    return mean, student_t(count - 1) * np.std(values, axis=0, ddof=1) / math.sqrt(count)
