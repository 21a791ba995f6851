"""A whole run's configuration: checking it, changing it, and its saved form."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, get_args

from annotated_types import Ge, Le, Lt

from muzero_jax.acting.config import SelfPlay, rollouts_in
from muzero_jax.agents.config import QLearning, Zero
from muzero_jax.core.errors import UsageError, refuse_conflicts, unknown
from muzero_jax.core.settings import Count, Fraction, Natural, NonNegative, Positive, Settings
from muzero_jax.envs.config import Board, EnvConfig, Own
from muzero_jax.replay.config import Memory


@dataclasses.dataclass(frozen=True)
class Learning(Settings):
    optimiser: Literal["muon", "turbo-muon", "sgd", "rmsprop"] = "muon"
    """Muon for matrices and Adam for the rest; the same with three preconditioned steps of
    orthogonalisation for five; the Zero papers' SGD; or DQN's centred RMSProp."""
    momentum: Annotated[float, Ge(0), Lt(1)] = 0.9
    """Of SGD and Turbo-Muon."""
    batch_size: Count = 256
    updates: Count = 16
    """In each iteration."""
    learning_rate: Positive = 6e-3
    final_rate: Fraction = 0.1
    """The share of the learning rate that is left when the schedule ends."""
    decay: Literal["cosine", "exponential"] = "cosine"
    rate_drops: tuple[Natural, ...] = ()
    """Updates from which the learning rate is also ten times lower."""
    idle_updates: Natural = 0
    """The first updates change nothing, while replay fills."""
    warmup_updates: Natural = 50
    weight_decay: NonNegative = 0.01
    max_gradient_norm: Positive | None = 5.0
    averaging: Annotated[float, Ge(0), Lt(1)] = 0.99
    """The agent plays with a moving average of the weights, which keeps this share at an update."""


@dataclasses.dataclass(frozen=True)
class Gate(Settings):
    """New weights take over self-play only by winning a match against those that have it."""

    every: Count | None = None
    """Iterations between matches. With None, self-play always has the latest weights."""
    games: Annotated[int, Ge(1), Le(1_000_000)] = 400
    share: Fraction = 0.55
    """Of the points, which the new weights must exceed."""


@dataclasses.dataclass(frozen=True)
class Config(Settings):
    env: EnvConfig = Board()
    agent: Zero | QLearning = Zero()
    self_play: SelfPlay = SelfPlay()
    replay: Memory = Memory()
    learning: Learning = Learning()
    gate: Gate = Gate()
    offline: tuple[str, ...] = ()
    """Play no games, and learn from these game records, or from the replay of this run."""
    start_from: str | None = None
    """A run with the same network, whose agent gives the first weights."""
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
    eval_opponent: str = "random"
    """In a two-player game: random, or rollouts:N for UCT with N random playouts a move."""


@functools.cache
def _adapter(kind: type) -> Any:
    import pydantic  # `--help` does without

    return pydantic.TypeAdapter(kind)


def to_dict(settings: Settings) -> dict[str, Any]:
    fields = {k: to_dict(v) if isinstance(v, Settings) else v for k, v in vars(settings).items()}
    return {"type": type(settings).__name__, **fields}


def from_dict(saved: Mapping[str, Any], declared: Any = Config, path: str = "") -> Any:
    """`declared` is the class of the settings, or a union of such."""
    kinds = {kind.__name__: kind for kind in get_args(declared) or [declared] if _is_settings(kind)}
    if (kind := kinds.get(saved.get("type", ""))) is None:
        raise UsageError(f"{path.rstrip('.') or 'config'} cannot be {saved!r}. Use its dataclass.")
    types = {field.name: field.type for field in dataclasses.fields(kind)}
    # Inner parts go first, so that an error is about the alternative that was chosen.
    fields = {
        name: from_dict(value, types.get(name), f"{path}{name}.")
        if isinstance(value, Mapping)
        else value
        for name, value in saved.items()
        if name != "type"
    }
    return _validate(kind, fields, path)


def _is_settings(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Settings)


def checked(config: Config) -> Config:
    """The configuration with its values in their declared types, or an error about the first."""
    config = from_dict(to_dict(config))
    agent, play = config.agent, config.self_play
    if isinstance(agent, Zero):
        refuse_conflicts(agent.conflicts)
    by_rules = agent.model == "rules"
    refuse_conflicts(
        {
            "agent.model 'rules' needs a board game from pgx; use 'learned'": by_rules
            and not isinstance(config.env, Own)
            and not (isinstance(config.env, Board) and config.env.source == "pgx"),
            # A learned model would come to believe that the move itself had ended the game.
            "self_play.resignation needs agent.model 'rules'": play.resignation.mistakes
            and not by_rules,
            "self_play.steps must be at least 2 and at most replay.steps": not (
                2 <= play.steps <= config.replay.steps
            ),
            "replay.steps must be at least 2 more than agent.history": agent.history > 1
            and config.replay.steps < agent.history + 2,
            "self_play.envs must be a multiple of self_play.groups": play.envs % play.groups,
            "eval_opponent must be random or rollouts:N": rollouts_in(config.eval_opponent) is None,
            "Q-learning explores only by random moves: set self_play.epsilon above 0": (
                isinstance(agent, QLearning) and not (any(play.epsilon) or config.offline)
            ),
            "An offline run has no self-play to gate": config.offline and config.gate.every,
        }
    )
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


def _validate(kind: type, fields: Mapping[str, Any], path: str) -> Any:
    import pydantic

    try:
        return _adapter(kind).validate_python(fields)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        name = path + ".".join(map(str, first["loc"]))
        raise UsageError(f"{name} cannot be {first['input']!r}. {first['msg']}.") from None
