"""The arguments of GTP's commands."""

import math
import re

from muzero_jax.core.errors import UsageError

SYNTAX = "syntax error"
_COLOURS = {"b": "b", "black": "b", "w": "w", "white": "w"}


def is_colour(word: str) -> bool:
    return word.lower() in _COLOURS


def colour(word: str) -> str:
    if not is_colour(word):
        raise UsageError(SYNTAX)
    return _COLOURS[word.lower()]


def natural(word: str) -> int:
    if not re.fullmatch("[0-9]{1,10}", word):
        raise UsageError(SYNTAX)
    return int(word)


def real(word: str) -> float:
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if not abs(number) < 2**31:
        raise UsageError(SYNTAX)
    return number
