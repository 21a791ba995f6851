"""Turns a dataclass into a subcommand's flags."""

from typing import Any, TypeVar

import tyro

T = TypeVar("T")


def parse(options: type[T], command: str, arguments: list[str], **settings: Any) -> T:
    settings.setdefault("config", (tyro.conf.FlagCreatePairsOff,))
    return tyro.cli(options, prog=f"muzero-jax {command}", args=arguments, **settings)
