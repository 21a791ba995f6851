import dataclasses
import sys
from typing import Annotated

import tyro

from muzero_jax.cli import STARTED
from muzero_jax.cli.flags import parse
from muzero_jax.core.errors import Interrupted, UsageError, unknown
from muzero_jax.presets import PRESETS
from muzero_jax.training.config import Config, checked
from muzero_jax.training.hardware.cluster import join
from muzero_jax.training.stopping import Stopping
from muzero_jax.training.storage.run_folder import RunFolder


@dataclasses.dataclass
class Options:
    """Train a preset by self-play. The same command again resumes the run."""

    out: str
    """The run's folder."""
    config: Annotated[Config, tyro.conf.arg(name=""), tyro.conf.FlagConversionOff]
    minutes: float | None = None
    """Stop after this much wall time."""
    iterations: int | None = None
    """Stop when the run has this many in all. With neither limit, it stops at --schedule."""
    devices: int | None = None
    """Use only this many of each host's devices."""
    cluster: str | None = None
    """Join other hosts: auto on a Cloud TPU slice, or the first one's HOST:PORT."""
    processes: int | None = None
    """With HOST:PORT, how many processes there are."""
    process_id: int | None = None
    """With HOST:PORT, which of them this is, from 0."""
    profile: tyro.conf.FlagCreatePairsOff[bool] = False
    """Trace two iterations into the run's folder, for XProf or Perfetto."""


def run(arguments: list[str]) -> None:
    name, *flags = arguments or [""]
    if name in ("-h", "--help"):
        name, flags, shown = "muzero-connect4", arguments, "PRESET"
    elif not name or name.startswith("-"):
        raise UsageError(
            "Name a preset first: muzero-jax train PRESET --out DIR. See muzero-jax presets."
        )
    elif name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    else:
        shown = name
    options = parse(
        Options,
        f"train {shown}",
        flags,
        default=Options(tyro.MISSING, PRESETS[name].config),
        config=(tyro.conf.CascadeSubcommandArgs,),
    )
    # `train` checks these too, but only after seconds of imports.
    config = checked(options.config)
    Stopping.of(options.iterations, options.minutes, config.schedule, STARTED)
    if options.cluster is not None:
        join(options.cluster, options.processes, options.process_id)
    elif (options.processes, options.process_id) != (None, None):
        raise UsageError("--processes and --process-id need --cluster HOST:PORT.")
    else:
        RunFolder.at(options.out).check_fits(config, {})

    from muzero_jax.training.run import train

    try:
        done = train(
            config,
            options.out,
            iterations=options.iterations,
            minutes=options.minutes,
            devices=options.devices,
            profile=options.profile,
            started=STARTED,
        )
    except Interrupted as stop:  # the run is saved, so nothing has failed
        print(stop, file=sys.stderr)
    else:
        print(f"{options.out} holds the agent of iteration {done.iteration}.", file=sys.stderr)
