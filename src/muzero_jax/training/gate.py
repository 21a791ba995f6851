"""AlphaGo Zero's evaluator: new weights take over self-play only by beating those that have it."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from muzero_jax.acting.matches.arena import play_match
from muzero_jax.training.hardware.devices import Devices, on_one_device
from muzero_jax.training.iteration import TrainState
from muzero_jax.training.trained import TrainedAgent


def challenge(
    devices: Devices, agent: TrainedAgent, state: TrainState, iteration: int
) -> tuple[TrainState, dict[str, float]]:
    gate, share = agent.config.gate, 0.0
    with devices.together():
        if devices.leads:
            seat = agent.seat(gate.games, agent.config.agent.simulations)
            candidate, champion = (
                dataclasses.replace(seat, params=on_one_device(params))
                for params in (state.learner.average, state.champion)
            )
            match = play_match(agent.task, candidate, champion, gate.games, seed=iteration)
            share = (match.wins + match.draws / 2) / gate.games
    share, promoted = np.asarray(devices.highest(share, share > gate.share)).tolist()
    if promoted:
        state = state._replace(champion=jax.tree.map(jnp.copy, state.learner.average))
    return state, {"gate_share": share, "gate_passed": promoted}
