"""Trains AlphaGo from recorded games. The same command again resumes it."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import tyro

from muzero_jax.core.errors import NonFiniteError, UsageError

from .pipeline import run
from .settings import Pipeline

Name = Literal["planes", "supervised", "rollout", "reinforce", "positions", "value", "search"]


@dataclasses.dataclass(frozen=True)
class Options:
    out: Path
    """The pipeline's folder."""
    records: tuple[Path, ...] = ()
    """SGF files, folders or archives. Only the stage `planes` reads them."""
    stages: tuple[Name, ...] = ()
    """Run only these, on what the folder holds of the earlier ones."""
    settings: Annotated[Pipeline, tyro.conf.arg(name="")] = Pipeline()


if __name__ == "__main__":
    options = tyro.cli(Options, prog="python -m experiments.alphago", description=__doc__)
    try:
        reports = run(options.settings, options.out, options.records, options.stages)
    except (UsageError, NonFiniteError, OSError) as error:
        print(f"alphago: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, NonFiniteError) else 2)
    except KeyboardInterrupt:
        sys.exit(130)
    print(json.dumps(reports, indent=2))
