"""Everything that a report finds out about a learned model."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.reports.budget import Budget
from muzero_jax.reports.decoder import fit_decoder
from muzero_jax.reports.episodes import play_afresh
from muzero_jax.reports.plans import Plans, make_plans
from muzero_jax.reports.scenes import Scene, scene_for
from muzero_jax.reports.scores import Calibration, Measure, judge
from muzero_jax.reports.unrolls import unroll
from muzero_jax.training.trained import TrainedAgent

_PLANS = 3
_SAMPLE = 4096  # observations from which a scene learns what is usual
_FEWEST_TESTED, _TESTED_NUMBERS = 50, 2**23


class Probe(NamedTuple):
    trained_depth: int
    positions: int
    estimated: float  # the mean share of a real return that is the search's estimate
    predictions: list[Measure]
    calibrations: list[Calibration]
    scene: Scene
    imagines_boards: bool  # the model is trained to keep the observation in its state
    held_out: int  # positions on which the decoder is judged
    all_new: bool  # to it; a small game has too few that are
    decoding: list[Measure]
    plans: Plans
    imagined: np.ndarray  # the plans' pictures, as is the next
    real: np.ndarray


def why_no_probe(agent: TrainedAgent) -> str | None:
    if agent.config.agent.model == "none":
        return "This agent learns values alone, with no model"
    if agent.config.agent.model == "rules":
        return "This agent plans with the game's rules, and learns no model"
    if agent.player().plain_model is None:
        return "This agent's model has chance in it, so no one future follows from its moves"
    return None


def probe(agent: TrainedAgent, budget: Budget, seed: int, say: Callable[[str], None]) -> Probe:
    player = agent.player()
    assert isinstance(player, ZeroAgent)
    config = player.config
    depth = max(config.unroll + min(config.unroll, 5), 6)
    say(f"playing {budget.lanes * budget.steps:,} fresh positions")
    play = play_afresh(agent, budget.lanes, budget.steps, jax.random.key(seed))
    episodes = play.episodes

    say(f"unrolling the model to depth {depth}")
    unrolls, starts, states = unroll(player, agent.params, episodes, depth, budget.decoder_numbers)
    plans = make_plans(player, agent.params, play, depth, min(_PLANS, budget.lanes // 4))

    say("training the decoder")
    at, reached = episodes.ahead(starts, depth), unrolls.reached[starts]
    test = episodes.held_out[starts]
    sample = jax.tree.map(lambda x: x[starts[~test][:_SAMPLE]], episodes.rows.obs)
    scene = scene_for(agent.config.env, sample)
    pictures, taught = scene.pictures(episodes.rows.obs), reached & ~test[:, None]
    decode = fit_decoder(scene, states[taught], pictures, at[taught], budget.decoder_updates, seed)

    # Episodes share their openings, which a decoder could learn by heart.
    known = {hash(pictures[row].tobytes()) for row in np.unique(at[taught])}
    tested = np.flatnonzero(test & reached[:, 0])
    new = [i for i in tested if hash(pictures[starts[i]].tobytes()) not in known]
    if all_new := len(new) >= _FEWEST_TESTED:
        tested = np.array(new)
    tested = tested[: max(_TESTED_NUMBERS // pictures[at[0]].size, _FEWEST_TESTED)]
    ply = episodes.ply[at[tested]]
    decoded, real = (scene.steady(x, ply) for x in (decode(states[tested]), pictures[at[tested]]))
    followed = scene.pictures(jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), plans.obs))
    return Probe(
        config.unroll,
        int(unrolls.decided[:, 0].sum()),
        float(episodes.estimated[episodes.settled].mean()),
        *judge(unrolls, episodes, config.gamma),
        scene,
        player.network.imagines_boards,
        len(tested),
        all_new,
        scene.measures(decoded, real, reached[tested]),
        plans,
        scene.steady(decode(plans.states), plans.ply),
        scene.steady(followed.reshape(*plans.ply.shape, *followed.shape[1:]), plans.ply),
    )
