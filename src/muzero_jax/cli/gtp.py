from muzero_jax.cli.engine import run_engine
from muzero_jax.play.engines.gtp import Gtp


def run(arguments: list[str]) -> None:
    run_engine("gtp", arguments, Gtp)
