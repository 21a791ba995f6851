"""The errors that the command line reports in one line."""

import difflib
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any


class UsageError(ValueError):
    """A user's mistake. The message names the cause and the fix."""


class NonFiniteError(FloatingPointError):
    """Training or a search produced NaN or infinity."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a run, which has been saved."""


def exit_status(name: str, command: Callable[[], object]) -> int:
    """Runs a program's main function, and reports a foreseen failure without a traceback."""
    try:
        command()
    except (UsageError, OSError, NonFiniteError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 1 if isinstance(error, NonFiniteError) else 2
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped.", file=sys.stderr)
        return 130
    return 0


def check_finite(numbers: Any) -> None:
    """For an array of what a network or a search gave."""
    if not math.isfinite(numbers.sum()):
        raise NonFiniteError(
            "The network gave a non-finite number, so its moves would mean nothing."
        )


def refuse_conflicts(conflicts: Mapping[str, Any]) -> None:
    """Raises the first message whose condition holds."""
    for message, found in conflicts.items():
        if found:
            raise UsageError(f"{message}.")


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    choices = list(choices)
    close = difflib.get_close_matches(name, choices, n=1)
    fix = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."
    return UsageError(f"There is no {kind} {name!r}. {fix}")
