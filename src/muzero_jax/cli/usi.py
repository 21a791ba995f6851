import functools

from muzero_jax.cli.engine import run_engine
from muzero_jax.play.engines.universal import USI, Universal


def run(arguments: list[str]) -> None:
    run_engine("usi", arguments, functools.partial(Universal, USI))
