import dataclasses
import json
import sys
from pathlib import Path

import tyro

from muzero_jax.cli.flags import parse
from muzero_jax.core.errors import UsageError
from muzero_jax.training.storage.run_folder import RunFolder


@dataclasses.dataclass
class Options:
    """Find a run's move, value and policy in each of some positions."""

    run: tyro.conf.Positional[str]
    """The run's folder."""
    positions: str
    """A file (- is standard input) with a position such as 4453 a line. Empty is the start."""
    simulations: int | None = None
    """For each position; 0 is the network alone. By default, the run's agent.play-simulations."""
    json: bool = False
    """Print one JSON object a line."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "analyze", arguments)
    RunFolder.at(options.run).describe()
    try:
        content = (
            sys.stdin.buffer.read()
            if options.positions == "-"
            else Path(options.positions).read_bytes()
        )
        text = content.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {options.positions}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{options.positions} is not UTF-8 text. Save it as UTF-8.") from None

    # An empty line is the start, but those that end a file of positions are an editor's.
    positions = (text.rstrip() or text).splitlines()

    from muzero_jax.training.trained import load

    for position, found in zip(
        positions, load(options.run).analyze(positions, options.simulations), strict=True
    ):
        policy = " ".join(f"{move}:{share:.2f}" for move, share in found.policy.items())
        shown = position.strip() or "(start)"
        text = f"{shown}  move {found.move}  value {found.value:+.2f}  {policy}"
        print(json.dumps(dataclasses.asdict(found)) if options.json else text)
