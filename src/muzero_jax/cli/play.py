import dataclasses
from typing import Literal

import tyro

from muzero_jax.cli.flags import check_seed, parse
from muzero_jax.training.storage.run_folder import RunFolder


@dataclasses.dataclass
class Options:
    """Play against a run in the terminal, or watch it play a one-player task."""

    run: tyro.conf.Positional[str]
    """The run's folder."""
    side: Literal["first", "second", "both", "neither"] = "first"
    """Whose moves you type."""
    simulations: int | None = None
    """For each move; 0 is the network alone. By default, the run's agent.play-simulations."""
    best: bool = False
    """Use the agent with the best evaluation in training, not the latest."""
    seed: int = 0
    """Of the episode to watch."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "play", arguments)
    check_seed(options.seed)
    RunFolder.at(options.run).describe()

    from muzero_jax.play.terminal import Table, watch
    from muzero_jax.training.trained import load

    agent = load(options.run, best=options.best)
    if agent.task.spec.num_players == 1:
        watch(agent, options.simulations, options.seed)
    else:
        Table(agent, options.side, options.simulations).run()
