import dataclasses
import functools
import itertools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pgx
import pytest

from muzero_jax.acting.positions import begin, follow, set_up
from muzero_jax.acting.recorded import recorded_rows
from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Step
from muzero_jax.envs.boards import board_task, minatar_task
from muzero_jax.envs.boards.host import HostBoards
from muzero_jax.envs.config import Board, MinAtar
from muzero_jax.envs.pgx_game import PgxGame
from muzero_jax.records.notation import notation_for
from muzero_jax.records.record import Record
from muzero_jax.records.sheets import GoSheet, sheet_for

KEY = jax.random.key(0)
FEN = notation_for("chess")
SMALL_GO = Board("go_9x9", size=3, komi=0.0)


@functools.cache
def compiled(game):
    """The first step of a game, and a function from a step to the next."""
    step = jax.jit(game.step)
    start = jax.device_get(jax.jit(game.reset)(KEY))
    return start, lambda last, action: jax.device_get(step(last.game, KEY, np.int32(action)))


def play(config, actions):
    """Every step of a game. `None` is a random move."""
    start, move = compiled(board_task(config).game)
    steps, taken, generator = [start], [], np.random.default_rng(1)
    for action in actions:
        taken.append(
            generator.choice(np.flatnonzero(steps[-1].legal)) if action is None else action
        )
        assert steps[-1].legal[taken[-1]]
        assert not steps[-1].last
        steps.append(move(steps[-1], taken[-1]))
    return steps, taken


def lockstep(config, length, script=()):
    """Plays three games on both sources, the first from a script. Returns that one's steps."""
    task = board_task(dataclasses.replace(config, source="envpool"))
    start, move = compiled(task.game)
    host, generator = task.host([1, 2, 3]), np.random.default_rng(0)
    steps, outcome, played = [start] * 3, host.reset(), []
    for time in range(length):
        played.append(steps[0])
        for field, theirs in outcome._asdict().items():
            ours = np.stack([getattr(step, field) for step in steps])
            # XLA divides chess's clock by multiplying, which can change the last bit.
            assert np.abs(ours.astype(np.float32) - theirs).max() < 1e-6, (time, field)
        actions = np.argmax(generator.random(outcome.legal.shape) * outcome.legal, -1)
        actions[0] = script[time] if time < len(script) else actions[0]
        assert outcome.legal[0, actions[0]], time
        steps = [start if s.last else move(s, a) for s, a in zip(steps, actions, strict=True)]
        outcome = host.step(actions)
    return played


def endings(steps):
    return [(t, float(s.reward), float(s.discount)) for t, s in enumerate(steps) if s.last]


def actions_of(sheet, text):
    for name in text.split():
        sheet.push(sheet.action(name))
    return sheet.actions


def chess_moves(text):
    return actions_of(sheet_for("chess"), text)


def shogi_moves(text):
    return actions_of(sheet_for("shogi"), text)


def followed(game, step, actions):
    move, steps = jax.jit(functools.partial(follow, game)), [jax.device_get(step)]
    for action in actions:
        steps.append(jax.device_get(move(steps[-1].game, np.int32(action))))
    return steps


def test_pgx_is_not_imported_before_a_game_is_made():
    code = "import sys, muzero_jax.envs.boards; sys.exit('pgx' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["tic_tac_toe", "connect_four", "kuhn_poker"])
def test_a_game_plays_as_pgx_does(name):
    task, reference = board_task(Board(name)), pgx.make(name)
    (step, move), theirs = compiled(task.game), jax.jit(reference.step)
    assert (step.game.observation is not None) == task.uncertain
    state, generator = jax.jit(reference.init)(KEY), np.random.default_rng(0)
    while not step.last:
        action, mover = generator.choice(np.flatnonzero(step.legal)), int(state.current_player)
        step, state = move(step, action), jax.device_get(theirs(state, np.int32(action), KEY))
        np.testing.assert_array_equal(step.obs, state.observation)
        np.testing.assert_array_equal(step.legal, state.legal_action_mask)
        assert step.reward == state.rewards[mover]
        turn = 1 if state.current_player == mover else -1
        assert step.discount == (0 if state.terminated else turn)


def test_games_with_chance_say_so():
    tasks = [board_task(Board("2048")), board_task(Board("leduc_holdem")), minatar_task(MinAtar())]
    found = [(task.name, task.spec.num_players, task.uncertain) for task in tasks]
    assert found == [("2048", 1, True), ("leduc_holdem", 2, True), ("minatar-breakout", 1, True)]


def test_ones_own_class_keeps_its_observation_and_can_be_cut_off():
    class Timed(type(pgx.make("tic_tac_toe"))):
        __hash__ = None

        def _step(self, state, action, key):
            return super()._step(state, action, key).replace(truncated=state.observation.any())

    start, move = compiled(PgxGame(Timed(), 9))
    assert endings([move(start, 0), move(move(start, 0), 1)]) == [(1, 0, -1)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "hex", "size": 5}, "Only Go takes a size"),
        ({"name": "chess", "komi": 0.0}, "Only Go takes a komi"),
        ({"name": "chess", "encoding": "paper"}, "Only shogi"),
        ({"name": "shogi", "encoding": "paper", "source": "envpool"}, "envpool lacks"),
        ({"source": "envpool", "random_start": 2}, "random_start to 0"),
        ({"name": "2048", "source": "envpool"}, "without chance"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        board_task(Board(**settings))


@pytest.mark.parametrize(
    ("config", "count"),
    [(Board("tic_tac_toe"), 8), (Board("connect_four"), 2), (Board("hex"), 2), (SMALL_GO, 8)],
)
def test_transforming_and_stepping_commute(config, count):
    task = board_task(config)
    assert len(np.unique(task.symmetries.cells, axis=0)) == count
    policies, transform = np.eye(task.spec.num_actions), jax.jit(task.symmetries.apply)

    def window(actions):
        pairs = zip(*play(config, actions), strict=False)
        rows = [Step(s.obs, s.legal, s.last, a, policies[a], 0, 0, 0) for s, a in pairs]
        return jax.tree.map(lambda *x: np.stack(x), *rows)

    pass_or_swap = task.spec.num_actions - 1 if config.name in ("hex", "go_9x9") else None
    rows = window([1, pass_or_swap, None, None, None])
    for index in range(count):
        turned = jax.device_get(transform(index, rows))
        jax.tree.map(np.testing.assert_array_equal, turned, window(turned.action))


def test_othello_is_as_symmetric_as_claimed():
    # Half of its symmetries swap the colours at the start, so compare legal moves, not whole games.
    symmetries = board_task(Board("othello")).symmetries
    step = play(Board("othello"), [None] * 20)[0][-1]
    for cells, actions in zip(*symmetries, strict=True):
        assert not step.obs.any(-1).ravel()[cells][step.legal[actions][:64]].any()
        assert actions[64] == 64


@pytest.mark.parametrize(
    "config", [Board("tic_tac_toe"), Board("othello"), Board("hex"), SMALL_GO], ids=str
)
def test_a_stone_lands_on_its_actions_cell(config):
    steps, actions = play(config, [None, None, None])
    (row, column, _), *_ = np.argwhere(board_task(config).spec.action_grid == actions[0])
    assert not steps[0].obs[row, column, :2].any()
    assert steps[1].obs[row, column, :2].tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "own_pieces", "moves"),
    [("chess", 6, 73), ("gardner_chess", 6, 49), ("animal_shogi", 5, 8)],
)
def test_a_piece_leaves_its_actions_cell(name, own_pieces, moves):
    spec = board_task(Board(name)).spec
    assert sorted(spec.action_grid.ravel()) == list(range(spec.num_actions))
    scalar = np.isin(np.arange(spec.observation.shape[-1]), spec.scalar_planes)
    for step in lockstep(Board(name), 150):
        leaving = step.legal[spec.action_grid[..., :moves]].any(-1)
        assert step.last or step.obs[leaving, :own_pieces].any(-1).all()
        assert np.isin(step.obs[..., ~scalar], [0, 1]).all()
        assert (step.obs[..., scalar] == step.obs[0, 0, scalar]).all()


@pytest.mark.parametrize("name", ["tic_tac_toe", "connect_four", "othello", "hex"])
def test_both_sources_play_alike(name):
    assert endings(lockstep(Board(name), 125))


def test_rows_from_several_threads_are_put_in_order():
    task = board_task(Board("chess", source="envpool"))
    seeds, generator = list(range(16)), np.random.default_rng(0)
    hosts = [
        HostBoards({"task_id": "Chess-v1", "num_threads": n}, task.host(seeds)._referee, seeds)
        for n in (1, 4)
    ]
    outcomes = [host.reset() for host in hosts]
    for _ in range(20):
        actions = np.argmax(generator.random((16, 4672)) * outcomes[0].legal, -1)
        outcomes = [host.step(actions) for host in hosts]
        jax.tree.map(np.testing.assert_array_equal, *outcomes)


def test_go_never_repeats_a_position_and_both_sources_agree():
    # envpool masks superko with code of its own, so this also shows that no other move is masked.
    steps, seen = lockstep(SMALL_GO, 1500), set()
    for before, step in itertools.pairwise(steps):
        board, earlier = (np.sign(s.game._x.board).tobytes() for s in (step, before))
        seen = set() if step.first else seen
        assert board == earlier or board not in seen
        seen.add(board)
    assert {ending[1:] for ending in endings(steps)} == {(-1, 0), (0, 0), (1, 0)}


def test_go_masks_a_repetition_that_is_no_simple_ko():
    # Black could take White's three stones, but that would bring back the board after move 1.
    steps, _ = play(Board("go_9x9", size=2, komi=0.5), [0, 3, 1, 2, 0, 1])
    assert steps[-1].legal.tolist() == [False, False, False, False, True]


def test_go_is_scored_with_its_komi():
    assert endings(play(SMALL_GO, [9, 9])[0]) == [(2, 0, 0)]
    assert endings(play(SMALL_GO, [4, 9, 9])[0]) == [(3, 1, 0)]
    assert endings(play(Board("go_9x9", size=2, komi=0.5), [4, 4])[0]) == [(2, 1, 0)]


def test_go_is_followed_from_set_up_stones_and_past_its_endings():
    game, start = board_task(SMALL_GO).game, GoSheet(3, black=[0, 1], white=[3, 4]).start
    first = jax.jit(functools.partial(begin, game))(start, 100.0)
    assert first.game._x.board.tolist() == [1, 1, 0, -4, -4, 0, 0, 0, 0]
    steps = followed(game, first, [9, 2, *[9] * 20, 0])
    assert steps[2].obs[..., :2].sum((0, 1)).tolist() == [0, 3]  # Black's two stones are taken
    # White wins by the komi at every second pass and on, and after the cap by any move.
    assert endings(steps) == [(t, (-1) ** t, 0) for t in range(4, 24)]
    assert np.flatnonzero(steps[22].legal).tolist() == [0, 1, 5, 6, 7, 8, 9]
    after = compiled(game)[1](steps[-1], 8)
    assert (after.last, after.obs[2, 2, 1]) == (False, True)


def test_othello_and_hex_are_read_from_their_cells():
    othello = notation_for("othello")
    start = compiled(board_task(Board("othello")).game)[0]
    assert [othello.name("", a) for a in np.flatnonzero(start.legal)] == ["d3", "c4", "f5", "e6"]
    assert othello.parse("F5d6, c3") == [37, 43, 18]
    assert notation_for("hex").parse("k11 swap a10") == [120, 121, 99]


def test_go_vertices_are_read_as_gtp_writes_them():
    task = board_task(SMALL_GO)
    board = set_up(task.game, notation_for(task.name), ["a3 pass C2"]).obs[0]
    assert np.argwhere(board[..., 1]).tolist() == [[0, 0], [1, 2]]  # White's view of Black
    assert [notation_for("go_9x9").name("", action) for action in (0, 71, 81)] == [
        "A9",
        "J2",
        "pass",
    ]


def test_chess_is_drawn_when_a_position_stands_for_the_third_time():
    shuffle = "g1f3 g8f6 f3g1 f6g8 " * 2
    # The position after e5 counts though it follows a double step. After d5 it does not, since
    # that pawn could be taken en passant.
    games = [shuffle, "e2e4 e7e5 " + shuffle, "e2e4 a7a6 e4e5 d7d5 " + shuffle + "g1f3"]
    script = [action for game in games for action in [*chess_moves(game), 0]]
    steps = lockstep(Board("chess"), len(script) + 5, script)
    assert endings(steps) == [(8, 0, 0), (9 + 10, 0, 0), (20 + 13, 0, 0)]
    assert [step.obs[0, 0, 13] for step in steps[:9]] == [0] * 4 + [1] * 5


def test_recorded_chess_goes_on_past_our_draws():
    game = board_task(Board("chess")).game
    # The knight lands on the en passant square, and takes nothing.
    knight = chess_moves("e2e4 g8f6 a2a3 f6h5 f2f4 h5g3 a3a4 g3h5 g2g4 h5g3")
    long = chess_moves("g1f3 g8f6 f3g1 f6g8 " * 130 + "f2f3 e7e5 g2g4 d8h4")
    records = [Record("chess", None, x, -1.0) for x in (knight, long[:8], long)]
    (rows,) = jax.device_get(list(recorded_rows(game, records, 1, 545)))
    rows = jax.tree.map(lambda x: x[0], rows)
    assert rows.obs[10, ..., :12].sum() == 32
    assert np.flatnonzero(rows.last).tolist() == [10, 19, 544]
    assert np.flatnonzero((rows.discount == 0) & ~rows.last).tolist() == [543]
    assert np.flatnonzero(rows.reward).tolist() == [543]
    assert (rows.reward[543], rows.reward.sum()) == (1, 1)
    assert set(rows.legal[20:541].sum(-1)) == {20, 22}
    assert rows.obs.max() == 1


def chess_positions(*fens):
    """Always a batch of three, which is compiled once."""
    return jax.device_get(set_up(board_task(Board("chess")).game, FEN, [*fens, "", ""][:3]))


def test_chess_has_the_published_perft():
    fens = [
        "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq -",
        "8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1",
        "r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1",
    ]
    _, move = compiled(board_task(Board("chess")).game)

    def perft(step, depth):
        if depth == 1 or step.last:
            return 0 if step.last else step.legal.sum()
        return sum(perft(move(step, action), depth - 1) for action in np.flatnonzero(step.legal))

    batch = chess_positions(*fens)
    found = [perft(jax.tree.map(lambda x, i=i: x[i], batch), d) for i, d in enumerate((2, 3, 3))]
    assert found == [2039, 2812, 9467]


def test_fen_is_read_and_uci_written():
    fens = ["4k2r/8/8/8/3Pp3/8/1p6/N3K3 b k d3 0 300", "k7/8/8/8/8/8/7P/K7 w - - bm h4; id 1"]
    batch = chess_positions(*fens)
    names = [
        {FEN.name(fen, a) for a in np.flatnonzero(batch.legal[i])} for i, fen in enumerate(fens)
    ]
    assert {"e8g8", "e4d3", "e4e3", "h8h1"} < names[0]
    promotions = {f"b2{square}{piece}" for square in ("a1", "b1") for piece in "qrbn"}
    assert {name for name in names[0] if name.startswith("b2")} == promotions
    assert names[1] == {"a1a2", "a1b1", "a1b2", "h2h3", "h2h4"}
    np.testing.assert_array_equal(batch.obs[2], compiled(board_task(Board("chess")).game)[0].obs)


@pytest.mark.parametrize(
    ("fen", "message"),
    [
        ("e2e4", "four fields"),
        ("k7/8/8/8/8/8/7X/K7 w - -", "'X' is not a piece"),
        ("k7/8/8/8/8/7P/K7 w - -", "8 ranks"),
        ("8/8/8/8/8/8/7P/K7 w - -", "Black needs one king"),
        ("k7/8/8/8/8/8/8/K6P w - -", "no pawn can stand"),
        ("k7/8/8/8/8/8/7P/K7 white - -", "'w' or 'b'"),
        ("k7/8/8/8/8/8/7P/K7 w K -", "king and rook at home"),
        ("k7/8/8/8/8/8/7P/K7 w - e6", "no pawn has just passed"),
        ("k7/8/8/8/8/8/7P/K7 w - - -1 1", "whole numbers"),
        ("k6R/8/8/8/8/8/8/K7 w - -", "not to move is in check"),
        ("k6R/8/K7/8/8/8/8/8 b - -", "game is over"),
    ],
)
def test_a_bad_fen_is_refused_with_its_line(fen, message):
    with pytest.raises(UsageError, match=f"Line 2, .*{message}"):
        chess_positions("", fen)


ROOK_SHUFFLE = "2h3h 8b7b 3h2h 7b8b " * 3
# The horse checks from 4d and 4e in turn, while the king steps between 6b and 7b.
PERPETUAL_CHECK = "7g7f 5c5d 8h3c+ 5a6b 1g1f 6c6d 1f1e 5d5e 3c4d " + "6b7b 4d4e 7b6b 4e4d " * 3


def test_shogi_ends_at_the_fourth_occurrence_and_perpetual_check_loses():
    script = [*shogi_moves(ROOK_SHUFFLE), 0, *shogi_moves(PERPETUAL_CHECK)]
    steps = lockstep(Board("shogi"), len(script) + 60, script)
    assert endings(steps)[:2] == [(12, 0, 0), (13 + 21, -1, 0)]
    grid = board_task(Board("shogi")).spec.action_grid
    for step, after, action in zip(steps, steps[1:13], script, strict=False):
        row, column, _ = np.argwhere(grid == action)[0]
        assert not step.obs[row, column, 5]
        assert after.obs[8 - row, 8 - column, 31 + 5]  # the rook, as the opponent sees it


def test_shogi_from_sfen_has_python_shogis_moves_and_goes_on_past_repetition():
    game, sfen = board_task(Board("shogi")).game, "3gk4/9/9/9/9/9/2pn5/9/K8 b 12Prl 600"
    sheet = sheet_for("shogi", sfen)
    actions = actions_of(sheet_for("shogi", sfen), "9i9h 5a4a 9h9i 4a5a " * 4)
    steps = followed(game, jax.jit(functools.partial(begin, game))(sheet.start), actions)
    assert steps[0].game._x.hand[0, 0] == 12
    assert endings(steps) == [(t, 0, 0) for t in range(12, 17)]
    assert {int(step.game._x.step_count) for step in steps} == {400}
    for step, action in zip(steps, actions, strict=False):
        legal = np.flatnonzero(step.legal)
        names = [notation_for("shogi").name(sheet.board.sfen(), a) for a in legal]
        assert names == [sheet.name(a) for a in legal]
        assert set(names) == {move.usi() for move in sheet.board.legal_moves}
        sheet.push(action)


def test_shogi_in_the_papers_encoding():
    inner = board_task(Board("shogi")).game
    paper = board_task(Board("shogi", encoding="paper")).game
    spec = paper.spec
    assert (spec.observation.shape, spec.action_grid.shape) == ((9, 9, 362), (9, 9, 139))
    # The rules are compiled already, so call them back and compile only the encoding.
    start, move = compiled(inner)

    class Compiled:
        def reset(self, key):
            return jax.tree.map(jnp.asarray, start)

        def step(self, game, key, action):
            def call(game, action):
                return move(start._replace(game=game), action)

            return jax.pure_callback(call, start, game, action)

    (step, paper_move), plain = compiled(dataclasses.replace(paper, inner=Compiled())), start
    up, up_right, left, right, promote, drop_pawn = 0, 16, 24, 32, 66, 132
    moves = [(6, 2, up), (6, 2, up), (7, 1, promote + up_right + 4), (8, 4, up_right)]
    moves += [(7, 7, left), (7, 7, left), (7, 6, right), (7, 6, right)]
    usi = "7g7f 3c3d 8h3c+ 5a6b 2h3h 8b7b 3h2h 7b8b"
    assert actions_of(sheet_for("shogi", paper=True), usi) == [spec.action_grid[x] for x in moves]
    for cell, action in zip(moves, shogi_moves(usi), strict=True):
        assert step.legal[spec.action_grid[cell]]
        assert paper.own_action(step.legal, action) == spec.action_grid[cell]
        step, plain = paper_move(step, spec.action_grid[cell]), move(plain, action)
        assert step.legal.sum() == plain.legal.sum()
        np.testing.assert_array_equal(step.obs[..., :14], plain.obs[..., :14])
        np.testing.assert_array_equal(step.obs[..., 14:28], plain.obs[..., 31:45])
    frames = step.obs[..., :360].reshape(9, 9, 8, 45)
    np.testing.assert_array_equal(frames[..., 0, :28], frames[..., 4, :28])
    assert frames[0, 0, :, 28].tolist() == [1] + [0] * 7
    assert step.obs[0, 0, 360:].tolist() == [0, 8 / 512]
    generator = np.random.default_rng(0)
    while not step.legal[spec.action_grid[..., drop_pawn]].any():
        step = paper_move(step, generator.choice(np.flatnonzero(step.legal)))
    assert step.obs[0, 0, 31] == step.game.inner._x.hand[0, 0] > 0
    assert np.isin(np.delete(step.obs, spec.scalar_planes, -1), [0, 1]).all()
