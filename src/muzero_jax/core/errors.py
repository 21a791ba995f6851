"""The errors that the command line reports in one line."""

import difflib
from collections.abc import Iterable


class UsageError(ValueError):
    """A user's mistake. The message names the cause and the fix."""


class NonFiniteError(FloatingPointError):
    """Training or a search produced NaN or infinity."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a run, which has been saved."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    choices = list(choices)
    close = difflib.get_close_matches(name, choices, n=1)
    fix = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."
    return UsageError(f"There is no {kind} {name!r}. {fix}")
