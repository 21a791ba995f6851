"""AlphaGo Zero's additions, and learning from what was played elsewhere."""

from functools import partial

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from runs import tiny
from test_training import saved
from toys import KEY

import muzero_jax
from muzero_jax.acting.actor import Actor
from muzero_jax.acting.config import Resignation, SelfPlay
from muzero_jax.acting.resignation import Resigning, Watch
from muzero_jax.agents.rollouts import RandomPlayer
from muzero_jax.core.sharding import Shards
from muzero_jax.core.types import TimeStep
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.config import Board
from muzero_jax.models.simulator import by_network
from muzero_jax.training.config import Gate

TICTACTOE = make_task(Board("tic_tac_toe"))


def test_each_leaf_gets_its_own_symmetry_which_is_undone():
    class Seeing:
        def root(self, params, key, step):
            cells = step.obs[..., 0].reshape(-1, 9)
            return mctx.RootFnOutput(
                prior_logits=cells, value=cells[:, :2] @ jnp.array([9, 1]), embedding=None
            )

    boards = np.tile(np.arange(9).reshape(3, 3, 1), (64, 1, 1, 2))
    step = TimeStep(boards, *[np.zeros(64)] * 6)
    logits, shown = jax.jit(by_network(Seeing(), TICTACTOE.symmetries))(None, KEY, step)
    assert logits.tolist() == [list(range(9))] * 64
    assert len(set(shown.tolist())) == 8


def test_the_threshold_is_the_highest_that_would_seldom_have_been_wrong():
    # Every game's loser fell to -0.95. Three winners of 100 fell to -0.81, and three more to -0.51.
    winners = np.array([-0.81] * 3 + [-0.51] * 3 + [0] * 94)
    evidence = np.stack([winners, np.full(100, -0.95)], axis=-1)[:, None]
    threshold = Resigning(Resignation(0.05), Shards()).threshold
    assert threshold(Watch(None, None, evidence)) == pytest.approx(-0.52)
    assert threshold(Watch(None, None, evidence[-19:])) == -1


def test_self_play_resigns_once_calibrated_and_still_plays_some_games_out():
    class Resigned(RandomPlayer):
        """Moves at random, and despairs when the other side has two stones or more."""

        def act(self, params, key, step, explore):
            value = jnp.where(step.obs[..., 1].sum((1, 2)) >= 2, -0.9, 0.0)
            return super().act(params, key, step, explore)._replace(value=value)

    actor = Actor(
        SelfPlay(steps=60, resignation=Resignation(0.05, 0.25)), TICTACTOE.env(128), Resigned()
    )
    collect = jax.jit(lambda state: actor.collect(None, state, KEY, 0))
    state, rows, _ = collect(jax.jit(actor.init)(KEY))
    # Winners despaired too, so no threshold is safe.
    assert actor.resigning.threshold(state.watch) == -1
    assert rows.reward.min() == 0

    safe = jnp.zeros_like(state.watch.evidence).at[..., 1].set(-1)
    rows = jax.device_get(collect(state._replace(watch=state.watch._replace(evidence=safe)))[1])
    ends = ((rows.discount == 0) & ~rows.last)[:, 20:]
    resigned = rows.reward[:, 20:][ends] == -1
    assert resigned.mean() == pytest.approx(0.75, abs=0.05)
    assert (rows.obs[:, 20:][ends][resigned].sum((1, 2, 3)) == 3).all()
    assert rows.last[:, 21:][ends[:, :-1]].all()


def test_a_gate_then_offline_learning_then_self_play_from_that(tmp_path):
    alphazero = partial(tiny, agent__model="rules", env__random_start=0, learning__optimiser="sgd")
    # Matches of one length share their compiled search.
    gated = alphazero(gate=Gate(every=2, games=8, share=0.0), eval_every=3, eval_episodes=8)
    run = muzero_jax.train(gated, tmp_path / "gated", iterations=3, devices=1)
    assert run.metrics[1]["gate_passed"] == 1
    assert np.sign(run.metrics[2]["eval_elo"]) == np.sign(run.metrics[2]["eval_return"])
    source = saved(gated, run.path)
    passed = muzero_jax.load(run.path, iteration=2).params
    jax.tree.map(np.testing.assert_array_equal, source.champion, passed)

    # Two environments take two of the four columns each.
    offline = alphazero(
        offline=(str(run.path),),
        start_from=str(run.path),
        self_play__envs=2,
        learning__idle_updates=2,
    )
    again = muzero_jax.train(offline, tmp_path / "offline", iterations=1)
    assert again.metrics[0]["env_steps"] == 0
    jax.tree.map(
        partial(np.testing.assert_allclose, rtol=1e-6), again.agent.params, run.agent.params
    )
    rows = saved(again.agent.config, again.path).replay.rows
    for name, theirs in source.replay.rows.items():
        copied = np.concatenate([rows[name][:11], rows[name][64:75]], axis=1)
        np.testing.assert_array_equal(copied, theirs[:11], name)
    assert rows["last"][11:64].all()
    assert muzero_jax.train(offline, again.path, iterations=1).agent.config == again.agent.config

    mistakes = {
        "another environment": tiny("muzero-connect4", offline=(str(run.path),)),
        "same network": tiny(agent__network__width=4, start_from=str(run.path)),
    }
    for message, config in mistakes.items():
        with pytest.raises(muzero_jax.UsageError, match=message):
            muzero_jax.train(config, tmp_path / "new")
    assert not (tmp_path / "new").exists()
