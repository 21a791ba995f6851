import base64
import dataclasses
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from runs import saved_run, tiny

from muzero_jax import Spec, TrainedAgent, UsageError
from muzero_jax.cli import main
from muzero_jax.core.types import Step
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.config import Atari, Board, Own
from muzero_jax.reports import page, plots, probing, write_report
from muzero_jax.reports.budget import Budget
from muzero_jax.reports.episodes import Episodes
from muzero_jax.reports.scenes import scene_for
from muzero_jax.reports.scores import Measure, judge
from muzero_jax.reports.study import Strength, Study, Subject
from muzero_jax.reports.unrolls import unroll
from muzero_jax.reports.writing import SIGNATURE, short_names
from muzero_jax.training.ladder import Rating

NAME = '_$x^$ <script>&"é棋'
NAN = np.nan


def lanes(**fields):
    """Two players take turns with two moves. One lane: a win in three, then a game cut off."""
    lane = {
        "obs": np.float32([0, 1, 2, 3, 0, 1, 2]),
        "legal": np.ones((7, 2), bool),
        "last": np.array([0, 0, 0, 1, 0, 0, 0], bool),
        "action": np.zeros(7, np.int32),
        "policy": np.tile(np.float32([0.75, 0.25]), (7, 1)),
        "value": np.full(7, 0.5, np.float32),
        "reward": np.float32([0, 0, 4, 0, 0, 0, 4]),
        "discount": np.float32([-1, -1, 0, 1, -1, -1, 0]),
    }
    return jax.tree.map(lambda x: np.stack([x] * 4), Step(**lane | fields))


def test_real_returns_follow_turns_endings_and_clipping():
    episodes = Episodes.of(lanes(), gamma=0.5, clip_rewards=True)
    assert episodes.returns[:7].tolist() == [0.25, -0.5, 1, 0.5, 0.125, -0.25, 0.5]
    assert episodes.estimated[:7].tolist() == [0, 0, 0, 1, 0.25, 0.5, 1]
    assert episodes.settled[:7].tolist() == [1, 1, 1, 0, 0, 0, 0]
    assert episodes.ply[:9].tolist() == [0, 1, 2, 3, 0, 1, 2, 0, 1]
    assert episodes.held_out.tolist() == [False] * 21 + [True] * 7


class Counting:
    """The true model of `lanes`, but for a value that drifts by 0.1 with each imagined move."""

    def root(self, params, key, step):
        # It counts the moves in its history, so one from another episode would show.
        state = jnp.sum(step.obs.actions >= 0, axis=1)[:, None] * jnp.array([1.0, 0])
        return mctx.RootFnOutput(**self.predict(state), embedding=state)

    def step(self, params, key, action, state):
        won = state[:, 0] == 2
        found = {"reward": 4.0 * won, "discount": -1.0 * ~won} | self.predict(state + 1)
        return mctx.RecurrentFnOutput(**found), state + 1

    def predict(self, state):
        logits = jnp.zeros((len(state), 2)) + jnp.log(jnp.array([3.0, 1]))
        return {"prior_logits": logits, "value": 4 - 8 * (state[:, 0] % 2) + state[:, 1] / 10}


def test_a_known_model_gets_its_exact_errors_by_depth():
    episodes, spec = Episodes.of(lanes(), 1.0, False), Spec(None, 2, 2, 3)
    player = SimpleNamespace(plain_model=Counting(), config=SimpleNamespace(history=3), spec=spec)
    unrolls, starts, states = unroll(player, None, episodes, depth=4, numbers=0)
    assert unrolls.reached[:7].sum(1).tolist() == [4, 3, 2, 0, 3, 2, 0]
    np.testing.assert_array_equal(states[:, 0, 0], episodes.ply[starts])
    found = {measure.title: measure.lines for measure in judge(unrolls, episodes, 1.0)[0]}
    expected = {
        ("Reward: RMS error", "imagined"): [NAN, 0, 0, 0, NAN],
        ("Reward: RMS error", "always the mean"): [NAN, 1.6, 32**0.5 / 3, 0, NAN],
        ("Value: RMS error", "imagined"): [0, 0.1, 0.2, NAN, NAN],
        ("Value: RMS error", "from the real observation"): [0, 0, 0, NAN, NAN],
        ("Policy: the search's best move", "imagined"): [1, 1, 1, NAN, NAN],
        ("Policy: the search's best move", "uniform"): [0.5, 0.5, 0.5, NAN, NAN],
        ("Policy: KL divergence", "imagined"): [0, 0, 0, NAN, NAN],
        ("Policy: KL divergence", "uniform"): [0.130812] * 3 + [NAN] * 2,
        ("Endings", "real endings foreseen"): [NAN, 1, 1, 1, NAN],
        ("Endings", "false alarms on other moves"): [NAN, 0, 0, NAN, NAN],
    }
    for (title, line), values in expected.items():
        np.testing.assert_allclose(found[title][line], values, atol=1e-5, err_msg=title + line)


def test_boards_are_compared_in_fixed_colours():
    obs = np.zeros((2, 8, 8, 119), np.float32)
    obs[0, 6, 4, 0] = obs[0, 0, 4, 11] = 1  # White sees its pawn on e2 and the king on e8
    obs[1, 3, 4, 6] = obs[1, 7, 4, 5] = 1  # Black sees that pawn on e4, from the other side
    scene = scene_for(Board("chess"), obs)
    real = scene.steady(scene.pictures(obs), np.arange(2))[None]
    assert (real[0, 0, 6, 4], real[0, 1, 4, 4], *real[0, :, 0, 4]) == (1, 1, 12, 12)
    decoded = real.copy()
    decoded[0, 1, 6, 4] = 1  # the pawn is imagined on both squares
    found = scene.measures(decoded, real, np.ones((1, 2), bool))
    assert [[line[1] for line in measure.lines.values()] for measure in found] == [
        [63 / 64, 62 / 64],
        [0.5, 0],
        [0, 0],
    ]


def test_frames_and_vectors_are_judged_on_what_moves():
    frames = np.full((4, 2, 2, 1), 51, np.uint8)
    frames[0, 0, 0] = frames[1, 1, 1] = 151
    scene, both = scene_for(Atari(), frames), np.ones((1, 2), bool)
    real = scene.pictures(frames)[None, :2]
    everywhere, moving = (list(x.lines.values()) for x in scene.measures(real, real, both))
    np.testing.assert_allclose(everywhere, [[0, 0], [0, 5000**0.5], [50, 50]], atol=1e-4)
    np.testing.assert_allclose(moving, [[0, 0], [0, 100], [100, 100]], atol=1e-4)

    obs = {"place": np.float32([[10], [30]]), "constant": np.float32([7, 7])}
    scene = scene_for(Own(), obs)
    real = scene.pictures(obs)[None]
    (errors,) = scene.measures(real, real, both)
    np.testing.assert_allclose(list(errors.lines.values()), [[0, 0], [0, 2], [1, 1]])


def test_small_games_get_more_positions_and_a_deeper_search():
    def budget(shape, effort=1):
        return Budget.of(Spec(jax.ShapeDtypeStruct(shape, bool), 7, 2, 255), 32, False, effort)

    small, large = budget((6, 7, 2)), budget((8, 8, 128))
    assert (small.lanes, small.steps, small.games) == (64, 512, 256)
    assert (large.lanes, budget((8, 8, 128), effort=2).lanes) == (4, 8)
    assert (small.simulations(64), large.simulations(64)) == ([0, 16, 64, 256], [0, 16, 64])
    assert small.simulations(0) == [0]


def images(html):
    """The words in each, which must be well-formed."""
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', html)
    return [" ".join(ElementTree.fromstring(base64.b64decode(x)).itertext()) for x in found]


def test_a_whole_report_is_self_contained_and_shows_names_as_text(tmp_path, capsys, monkeypatch):
    run, out = saved_run(tmp_path / NAME, agent__network__layers="board"), tmp_path / "report.html"
    out.write_text(SIGNATURE + "an earlier report")
    studies, render = [], page.render
    monkeypatch.setattr(page, "render", lambda *x: studies.extend(x[0]) or render(*x))
    monkeypatch.setattr(Budget, "simulations", lambda *_: [0])  # a search less to compile
    flags = ["--out", str(out), "--effort", "0.02", "--opponent", "random"]
    assert main(["report", str(run), f"{run}/", *flags]) == 0
    printed, html = capsys.readouterr(), out.read_text(encoding="utf-8")
    assert printed.out == f"{out}\n"
    assert "training the decoder" in printed.err
    assert sorted(x.name for x in tmp_path.iterdir()) == [NAME, "report.html"]
    assert "<script" not in html
    assert "1. _$x^$ &lt;script&gt;&amp;&#34;é棋" in html
    assert {x[:5] for x in re.findall(r'src="([^"]*)', html)} == {"data:"}
    assert {x[0] for x in re.findall(r'href="([^"]*)', html)} == {"#"}
    curves, strength, errors, _, accuracy, *plans = images(html)
    assert f"1. {NAME}" in curves
    assert "Ladder" in curves
    assert "simulations" in strength
    assert "Value: RMS error" in errors
    assert "Whole boards right" in accuracy
    assert "trained to predict the next board" in html
    assert len(plans) == 3

    (study,) = studies
    (point,) = study.strength
    assert point.low < point.mean < point.high
    assert sum(map(int, re.findall(r"\d+", point.results)[:3])) == 6
    assert [rung.iteration for rung in study.ladder] == [1, 2]
    probe = study.probe
    cells, changed, _ = (measure.lines for measure in probe.decoding)
    np.testing.assert_allclose(cells["copy the observed one"], 1 - np.arange(7) / 9)
    assert changed["imagined"][1] > 0
    for plan, (moves, plies) in enumerate(zip(probe.plans.action, probe.plans.ply, strict=True)):
        boards = probe.real[plan].reshape(-1, 9)
        assert probe.plans.allowed[plan, 0]
        for k in range(probe.plans.real_length(plan) - 1):
            assert (boards[k + 1] - boards[k]).tolist() == [
                (1 + plies[k] % 2) * (cell == moves[k]) for cell in range(9)
            ]


def test_runs_with_no_plain_model_say_so_and_games_keep_their_own_axes():
    def studied(number, name, **changes):
        config = dataclasses.replace(tiny(name, **changes), env=tiny().env)
        task = dataclasses.replace(make_task(config.env), name="ab"[number // 3])
        agent = TrainedAgent(config, task, None)
        run, points = Subject(f"run{number}", "", agent, []), [Strength(0, 1, 0, 2, "")]
        return Study(number, run, points, [], None, probing.why_no_probe(agent))

    studies = [
        studied(1, "alphazero-connect4"),
        studied(2, "muzero-tictactoe", agent__stochastic__outcomes=2),
        studied(3, "alphazero-connect4"),
    ]
    html = page.render(studies, "random", 1, 0)
    assert html.count("learns no model") == 4
    assert html.count("has chance in it") == 2
    assert html.count("has no ladder") == 3
    assert [re.findall(r"run\d", words) for words in images(html)] == [["run1", "run2"], ["run3"]]


def test_an_offline_run_is_plotted_by_iteration():
    agent = TrainedAgent(tiny(offline=("games",)), make_task(tiny().env), None)
    lines = [{"iteration": i, "env_steps": 0, "seconds": 9 * i, "loss": 1} for i in (1, 2)]
    study = Study(1, Subject("run", "", agent, lines), [], [Rating(2, 1, 0, 2)], None, None)
    figure = plots.learning_curves([study])
    assert [axes.get_xlabel() for axes in figure.axes] == ["iterations"] * 2
    assert [list(axes.lines[0].get_xdata()) for axes in figure.axes] == [[1, 2], [2]]
    assert figure.legends[0].texts[0].get_text() == "1. run"  # it has met no opponent


def test_a_line_shows_under_an_equal_one():
    lines = dict.fromkeys(("imagined", "from the real observation"), np.ones(3))
    above, below = plots.by_depth([Measure("", lines)], 1).axes[0].lines
    assert below.get_markersize() > above.get_markersize()


def test_names_are_as_short_as_tells_runs_apart():
    assert short_names([("/", "a", "x"), ("/", "a", "y\n")]) == ["x", "y\ufffd"]
    assert short_names([("/", "a", "0"), ("/", "b", "0")]) == ["a/0", "b/0"]


def test_mistakes_are_refused_before_any_work_and_lose_nothing(tmp_path):
    run, notes = saved_run(tmp_path / "run"), tmp_path / "notes.html"
    notes.write_text("<!doctype html>\nmine")
    mistakes = {
        "is not a report": {"out": notes},
        "not a plain file": {"out": tmp_path, "overwrite": True},
        "Cannot write in": {"out": tmp_path / "missing" / "report.html"},
        "holds no run": {"runs": [run, tmp_path]},
        "from 1 to 40 runs": {"runs": []},
        "effort goes from": {"effort": NAN},
        "has no network of its own": {"runs": {run: {"network": print}}},
        "There is no opponent": {"opponent": "nobody", "out": notes, "overwrite": True},
    }
    for message, given in mistakes.items():
        with pytest.raises(UsageError, match=message):
            write_report(**{"runs": run, "out": tmp_path / "r.html"} | given, progress=pytest.fail)
    assert notes.read_text() == "<!doctype html>\nmine"
    assert sorted(x.name for x in tmp_path.iterdir()) == ["notes.html", "run"]
