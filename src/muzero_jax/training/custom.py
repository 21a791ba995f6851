"""The parts that a script brings, which no configuration file can hold."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from muzero_jax.agents.config import QLearning, Zero
from muzero_jax.agents.q_learning import QAgent
from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.core.errors import UsageError, refuse_conflicts
from muzero_jax.envs.task import Task
from muzero_jax.networks.assembly import MakeNetwork
from muzero_jax.search import Search
from muzero_jax.training.config import Config
from muzero_jax.training.storage.fingerprint import fingerprint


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

    def agent(self, config: Config, task: Task, simulations: int) -> ZeroAgent | QAgent:
        """The agent, or else the reason why it does not suit the task."""
        settings, spec, name = config.agent, task.spec, task.name
        samples = isinstance(settings, Zero) and settings.sampling.actions
        refuse_conflicts(
            {
                f"The actions of {name} are continuous or have several parts: use MuZero with "
                "agent.sampling.actions above 0": spec.factors and not samples,
                f"A gate and resignation need an opponent, and {name} has none": (
                    spec.num_players == 1
                    and (config.gate.every or config.self_play.resignation.mistakes)
                ),
                f"Rollouts would see what {name} hides: use eval_opponent 'random'": task.hidden
                and spec.num_players == 2
                and config.eval_opponent != "random",
                f"A table needs one-hot states, which {name} lacks: use agent.kind 'residual'": (
                    isinstance(settings, QLearning)
                    and settings.kind == "table"
                    and (settings.history > 1 or not _starts_one_hot(task))
                ),
                "Q-learning has no search to replace": self.search and settings.model == "none",
            }
        )
        if isinstance(settings, QLearning):
            return QAgent(settings, spec, self.network)
        by_rules, on_mctx = settings.model == "rules", settings.engine == "mctx"
        refuse_conflicts(
            {
                "A custom search runs on the compact tree: set agent.engine to 'compact'": (
                    self.search and on_mctx
                ),
                f"{name} cannot be forked for a search: use agent.model 'learned'": by_rules
                and task.game is None,
                f"{name} has hidden information, which a search on its rules would take as "
                "known: use agent.model 'learned'": by_rules and task.hidden,
                f"{name} has chance nodes, which need agent.engine 'compact' and no "
                "agent.sampling": by_rules and task.chance and (on_mctx or samples),
                f"agent.leaf_symmetry needs a board with symmetries, and {name} has none": (
                    settings.leaf_symmetry and task.symmetries is None
                ),
                "The value prefix sums one player's rewards: set agent.efficiency.prefix_width "
                "to 0": settings.efficiency.prefix_width and spec.num_players > 1,
            }
        )
        return ZeroAgent(settings, task, simulations, self.search, self.network)


def _starts_one_hot(task: Task) -> bool:
    obs = jax.jit(lambda: task.env(1).reset(jax.random.key(0))[1].obs)()
    numbers = np.concatenate([np.ravel(x) for x in jax.tree.leaves(obs)])
    return numbers[numbers != 0].tolist() == [1]
