import dataclasses

import tyro

from muzero_jax.cli.flags import check_seed, parse
from muzero_jax.reports import write_report


@dataclasses.dataclass
class Options:
    """Write one HTML file on what some runs have learned."""

    runs: tyro.conf.Positional[list[str]]
    """The runs' folders."""
    out: str = "report.html"
    """The file to write. An earlier report there is replaced."""
    effort: float = 1.0
    """Multiplies the games played and the decoder's training; from 0.01 to 16."""
    opponent: str | None = None
    """Whom two-player runs meet, as in eval. By default, their own network with no search."""
    seed: int = 0
    overwrite: bool = False
    """Replace the file even if it is not a report."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "report", arguments)
    check_seed(options.seed)
    print(write_report(**dataclasses.asdict(options)))
