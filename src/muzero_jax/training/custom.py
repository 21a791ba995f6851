"""The parts that a script brings, which no configuration file can hold."""

import dataclasses
from typing import Any

import flax.linen as nn

from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.core.errors import UsageError
from muzero_jax.envs.task import Task
from muzero_jax.networks.assembly import MakeNetwork
from muzero_jax.search import Search
from muzero_jax.training.config import Config
from muzero_jax.training.fingerprint import fingerprint


@dataclasses.dataclass(frozen=True)
class Custom:
    search: Search | None = None
    env: Any = None
    network: MakeNetwork | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.search, Search | None):
            kind = type(self.search).__name__
            raise UsageError(f"search must be a muzero_jax.search.Search, not {kind}.")
        if self.network is not None and (
            not callable(self.network) or isinstance(self.network, nn.Module)
        ):
            raise UsageError("network must make a Flax module, called as network(spec, num_bins).")

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: fingerprint(part) for name, part in vars(self).items() if part is not None}

    def agent(self, config: Config, task: Task, simulations: int) -> ZeroAgent:
        """The agent, or else the reason why it does not suit the task."""
        settings, spec = config.agent, task.spec
        by_rules = settings.model == "rules"
        conflicts = {
            "A custom search runs on the compact tree: set agent.engine to 'compact'": self.search
            and settings.engine == "mctx",
            f"{task.name} cannot be forked for a search: use agent.model 'learned'": by_rules
            and task.game is None,
            f"{task.name} has chance or hidden information, which a search on its rules would "
            "take as known: use agent.model 'learned'": by_rules and task.uncertain,
            "The value prefix sums one player's rewards: set agent.efficiency.prefix_width to 0": (
                settings.efficiency.prefix_width and spec.num_players > 1
            ),
        }
        for message, found in conflicts.items():
            if found:
                raise UsageError(f"{message}.")
        return ZeroAgent(settings, spec, task.game, simulations, self.search, self.network)
