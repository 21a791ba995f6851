"""Intrusion response, as an example of bringing your own problem.

    python experiments/network_defence.py --out runs/defence           # it sees every host
    python experiments/network_defence.py --out runs/alerts --partial  # it sees only noisy alerts

An intruder gets into the outer hosts and spreads towards the database, by chance. At each step the
defender waits, or pays to isolate one host, which cleans it. A held database is a breach, which
costs at every step. Each agent is trained on several seeds, and judged by the share that it closes
of the gap between the best fixed action and the optimum.
"""

import itertools
from pathlib import Path
from typing import Literal

import numpy as np
import tyro

import muzero_jax
from muzero_jax import search
from muzero_jax.agents.config import Efficiency, QLearning, Reanalyse, Stochastic, Zero
from muzero_jax.core.errors import exit_status
from muzero_jax.networks.config import Architecture

HOSTS = ["web", "mail", "files", "admin", "database"]
ENTRY = np.array([0.15, 0.1, 0, 0, 0])  # the chance at each step, from outside
SPREAD = {
    ("web", "files"): 0.3,
    ("mail", "files"): 0.1,
    ("mail", "admin"): 0.3,
    ("files", "database"): 0.2,
    ("admin", "database"): 0.5,
}
ISOLATION = np.array([1.5, 0.5, 0.5, 1.0, 2.0])  # what each host's outage costs
BREACH = 3.0
DETECTION, FALSE_ALARM = 0.7, 0.1
GAMMA, EPISODE = 0.9, 50
STATES = np.array(list(itertools.product([False, True], repeat=len(HOSTS))))  # who is held


def independent(chances):
    """From each host's own chance, `[..., hosts]`, to that of each row of `STATES`."""
    return np.where(STATES, chances[..., None, :], 1 - chances[..., None, :]).prod(-1)


def network(partial=False):
    """Action 0 waits, and action i + 1 isolates host i."""
    links = np.zeros((len(HOSTS), len(HOSTS)))
    for (source, target), chance in SPREAD.items():
        links[HOSTS.index(source), HOSTS.index(target)] = chance
    online = ~np.eye(len(HOSTS) + 1, len(HOSTS), k=-1, dtype=bool)  # [action, host]
    held = STATES[:, None] & online
    safe = ~held * (1 - ENTRY) * (1 - held[..., None] * links).prod(-2)
    transitions = independent(online * (1 - safe))
    costs = (~online @ ISOLATION)[None, :, None] + BREACH * STATES[:, -1]
    rewards = -np.broadcast_to(costs, transitions.shape)
    if not partial:
        return muzero_jax.FiniteMdp(transitions, rewards, observations=STATES, max_steps=EPISODE)
    # A state is now who is held and which alerts are raised, and the defender sees only the latter.
    alerts, count = independent(np.where(STATES, DETECTION, FALSE_ALARM)), len(STATES)
    joint = (transitions[..., None] * alerts).reshape(count, -1, count**2).repeat(count, axis=0)
    rewards = rewards.repeat(count, axis=0).repeat(count, axis=2)
    seen = np.tile(STATES, (count, 1))
    return muzero_jax.FiniteMdp(joint, rewards, observations=seen, max_steps=EPISODE)


def softened(key, logits, legal):
    """Each policy target builds on the prior, so unsoftened it soon rules out better moves."""
    return search.gumbel_noise()(key, logits / 1.5, legal)


Q = search.q_completed_by_mix_value(value_scale=0.05, rescale_values=False)
SEARCH = search.gumbel_search(Q).replace(noise=softened)


def configurations(history, iterations):
    """All get the same network width, data rate, updates and optimiser."""
    shared = {"network": Architecture(width=32, blocks=1, head_width=32), "history": history}
    muzero = shared | {
        "gamma": GAMMA,
        "simulations": 12,
        "play_simulations": 24,
        "unroll": 2,
        "td_steps": 1,
        "support": 5,
        "squash_values": True,
    }
    agents = {
        "dqn": QLearning(**shared, gamma=GAMMA, double=True, target_period=32, error_clip=None),
        "muzero": Zero(**muzero),
        "stochastic": Zero(
            **muzero,
            stochastic=Stochastic(outcomes=16),
            efficiency=Efficiency(consistency_weight=1.0, projection_width=32),
            reanalyse=Reanalyse(share=1.0, target_period=32),
        ),
    }
    common = {
        "self_play.envs": 10,
        "self_play.steps": 10,
        "self_play.epsilon": (1.0, 0.1),
        "self_play.epsilon_iterations": 10,
        "replay.steps": 10 * iterations,
        "learning.optimiser": "muon",
        "learning.learning_rate": 3e-3,
        "learning.batch_size": 64,
        "learning.updates": 16,
        "schedule": iterations,
        "save_every": max(iterations // 20, 1),
        "eval_every": None,
    }
    return {
        name: muzero_jax.preset("muzero-cartpole", common | {"agent": agent})
        for name, agent in agents.items()
    }


def exact_share(agent, mdp):
    """Of the gap in discounted value from the start, for the agent's move in every state."""

    def value(policy):
        return muzero_jax.evaluate_policy(mdp, policy, GAMMA) @ mdp.start

    states = np.arange(len(STATES))
    fixed = max(value(0 * states + action) for action in range(mdp.spec.num_actions))
    best = muzero_jax.value_iteration(mdp, GAMMA).values @ mdp.start
    return (value(agent.decide(mdp.at(states)).action) - fixed) / (best - fixed)


def episode_return(mdp, policy):
    """The expected sum of an episode's rewards, for an action in each state."""
    states = np.arange(len(policy))
    moves, rewards = mdp.transitions[states, policy], mdp.rewards[states, policy]
    values = np.zeros(len(states))
    for _ in range(EPISODE):
        values = (moves * (rewards + values)).sum(-1)
    return mdp.start @ values


def sampled_share(agent, episodes=1000):
    """Of the gap in return, up to an optimum that sees every host and so cannot be reached."""
    full = network()
    actions = range(full.spec.num_actions)
    fixed = max(episode_return(full, np.full(len(STATES), action)) for action in actions)
    best = episode_return(full, muzero_jax.value_iteration(full, GAMMA).policy)
    return (agent.returns(episodes).mean() - fixed) / (best - fixed)


def main(
    out: Path,
    partial: bool = False,
    seeds: int = 3,
    iterations: int = 100,
    agents: tuple[Literal["dqn", "muzero", "stochastic"], ...] = ("dqn", "muzero", "stochastic"),
):
    mdp, configs = network(partial), configurations(4 if partial else 1, iterations)
    for name, seed in itertools.product(agents, range(seeds)):
        config = muzero_jax.override(configs[name], {"seed": seed})
        own = {"env": mdp, "search": None if name == "dqn" else SEARCH}
        run = muzero_jax.train(config, out / f"{name}-{seed}", quiet=True, **own)
        if partial:
            print(f"{name}, seed {seed}: closes {sampled_share(run.agent):.0%}", flush=True)
            continue
        shares = {}
        for iteration in muzero_jax.saved_iterations(run.path):
            run.agent.params = muzero_jax.load(run.path, iteration=iteration, env=mdp).params
            steps = iteration * config.self_play.envs * config.self_play.steps
            shares[steps] = exact_share(run.agent, mdp)
        first = next((steps for steps, share in shares.items() if share >= 0.9), None)
        lasting = list(itertools.takewhile(lambda steps: shares[steps] >= 0.9, reversed(shares)))  # noqa: B023
        print(
            f"{name}, seed {seed}: closes {shares[steps]:.1%} after {steps:,} steps; "
            f"90% first at {first}, and for good from {min(lasting, default=None)}",
            flush=True,
        )


if __name__ == "__main__":
    raise SystemExit(exit_status("network_defence", lambda: tyro.cli(main, description=__doc__)))
