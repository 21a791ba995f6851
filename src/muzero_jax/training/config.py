"""A whole run's configuration: checking it, changing it, and its saved form."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from annotated_types import Ge, Lt

from muzero_jax.acting.config import SelfPlay
from muzero_jax.agents.config import Gumbel, Puct, Zero
from muzero_jax.core.errors import UsageError, unknown
from muzero_jax.core.settings import Count, Fraction, Natural, NonNegative, Positive, Settings
from muzero_jax.envs.config import Board, Control


@dataclasses.dataclass(frozen=True)
class Learning(Settings):
    """Muon for matrices and Adam for the rest, with a warm-up and then a cosine decay."""

    batch_size: Count = 256
    updates: Count = 16
    """In each iteration."""
    replay_steps: Count = 256
    """How many of each environment's latest steps are kept."""
    learning_rate: Positive = 6e-3
    final_rate: Fraction = 0.1
    """The share of the learning rate that is left when the schedule ends."""
    warmup_updates: Natural = 50
    weight_decay: NonNegative = 0.01
    max_gradient_norm: Positive = 5.0
    averaging: Annotated[float, Ge(0), Lt(1)] = 0.99
    """The agent plays with a moving average of the weights, which keeps this share at an update."""


@dataclasses.dataclass(frozen=True)
class Config(Settings):
    env: Board | Control = Board()
    agent: Zero = Zero()
    self_play: SelfPlay = SelfPlay()
    learning: Learning = Learning()
    seed: Natural = 0
    schedule: Count = 1000
    """Iterations that the learning rate decays over, and that a run lasts unless told otherwise."""
    log_every: Count = 10
    """Iterations between lines of metrics."""
    save_every: Count = 100
    """Iterations between checkpoints."""
    eval_every: Count | None = 500
    """Iterations between evaluations."""
    eval_episodes: Count = 32


@functools.cache
def _adapter(kind: type) -> Any:
    import pydantic  # `--help` does without

    return pydantic.TypeAdapter(kind)


def to_dict(config: Config) -> dict[str, Any]:
    return dataclasses.asdict(config)


def from_dict(fields: Mapping[str, Any]) -> Config:
    return _validate(Config, fields, "")


def checked(config: Config) -> Config:
    """The configuration with its values in their declared types, or an error about the first."""
    config = _checked(config, "")
    agent, board = config.agent, isinstance(config.env, Board)
    on_mctx = agent.engine == "mctx"
    conflicts = {
        "agent.model 'rules' needs a board game; use 'learned'": agent.model == "rules"
        and not board,
        "agent.network.layers 'conv' needs a board game; use 'dense'": agent.network.layers
        == "conv"
        and not board,
        "agent.search.waves needs agent.engine 'compact'": on_mctx
        and isinstance(agent.search, Gumbel)
        and agent.search.waves,
        "agent.search.normalise 'tree' needs agent.engine 'compact'": on_mctx
        and isinstance(agent.search, Puct)
        and agent.search.normalise == "tree",
        "self_play.steps must be at least 2 and at most learning.replay_steps": not 2
        <= config.self_play.steps
        <= config.learning.replay_steps,
    }
    for message, found in conflicts.items():
        if found:
            raise UsageError(f"{message}.")
    return config


def override(settings: Any, changes: Mapping[str, Any]) -> Any:
    """Replaces fields, named by dotted paths such as `agent.simulations`."""
    for path, value in changes.items():
        name, _, rest = path.partition(".")
        names = (
            [field.name for field in dataclasses.fields(settings)]
            if isinstance(settings, Settings)
            else []
        )
        if name not in names:
            raise unknown("field", name, names)
        new = override(getattr(settings, name), {rest: value}) if rest else value
        settings = dataclasses.replace(settings, **{name: new})
    return settings


def flatten(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _checked(settings: Any, path: str) -> Any:
    # Inner parts go first, so that an error is about the alternative that was chosen.
    fields = {
        name: _checked(value, f"{path}{name}.") if isinstance(value, Settings) else value
        for name, value in vars(settings).items()
    }
    return _validate(type(settings), fields, path)


def _validate(kind: type, fields: Mapping[str, Any], path: str) -> Any:
    import pydantic

    try:
        return _adapter(kind).validate_python(fields)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        name = path + ".".join(map(str, first["loc"]))
        raise UsageError(f"{name} cannot be {first['input']!r}. {first['msg']}.") from None
