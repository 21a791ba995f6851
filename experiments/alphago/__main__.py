"""Trains AlphaGo from recorded games. The same command again resumes it."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated, Literal

import tyro

from muzero_jax.core.errors import exit_status

from .folder import STAGES
from .pipeline import run
from .settings import Pipeline

Name = Literal[tuple(STAGES)]


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path
    """The pipeline's folder."""
    records: tuple[Path, ...] = ()
    """SGF files, folders or archives. Only the stage `planes` reads them."""
    stages: tuple[Name, ...] = ()
    """Run only these, on what the folder holds of the earlier ones."""
    settings: Annotated[Pipeline, tyro.conf.arg(name="")] = Pipeline()


def main() -> None:
    options = tyro.cli(Options, prog="python -m experiments.alphago", description=__doc__)
    print(json.dumps(run(options.settings, options.out, options.records, options.stages), indent=2))


if __name__ == "__main__":
    raise SystemExit(exit_status("alphago", main))
