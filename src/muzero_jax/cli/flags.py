"""Turns a dataclass into a subcommand's flags."""

from typing import Any

import tyro

from muzero_jax.core.errors import UsageError


def parse[T](options: type[T], command: str, arguments: list[str], **settings: Any) -> T:
    settings.setdefault("config", (tyro.conf.FlagCreatePairsOff,))
    return tyro.cli(options, prog=f"muzero-jax {command}", args=arguments, **settings)


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise UsageError(f"--seed must be from 0 to {2**31 - 1}, not {seed}.")
