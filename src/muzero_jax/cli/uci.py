import functools

from muzero_jax.cli.engine import run_engine
from muzero_jax.play.engines.universal import UCI, Universal


def run(arguments: list[str]) -> None:
    run_engine("uci", arguments, functools.partial(Universal, UCI))
