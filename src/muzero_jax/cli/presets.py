import dataclasses

from muzero_jax.cli.flags import parse
from muzero_jax.presets import PRESETS


@dataclasses.dataclass
class Options:
    """List the named configurations. `muzero-jax train PRESET --help` shows one's fields."""


def run(arguments: list[str]) -> None:
    parse(Options, "presets", arguments)
    width = max(map(len, PRESETS))
    for name, preset in PRESETS.items():
        print(f"{name:{width}}  {preset.summary}")
