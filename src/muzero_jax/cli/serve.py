import dataclasses

import tyro

from muzero_jax.cli.flags import parse
from muzero_jax.training.storage.run_folder import RunFolder


@dataclasses.dataclass
class Options:
    """Open a local page to play a run, and to see its search and curves."""

    run: tyro.conf.Positional[str]
    """The run's folder."""
    port: int | None = None
    """On 127.0.0.1. By default 8642, or any free one if that is busy."""
    no_browser: bool = False
    """Only print the address."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "serve", arguments)
    RunFolder.at(options.run).describe()

    from muzero_jax.play.web.server import serve

    serve(options.run, options.port, not options.no_browser)
