"""Games in progress, and the files that they write."""

import io

import chess.pgn
import numpy as np
import pytest
import shogi.CSA
from sgfmill import sgf, sgf_moves

from muzero_jax.core.errors import UsageError
from muzero_jax.envs.config import Board
from muzero_jax.records.reading import read_records
from muzero_jax.records.sheets import GoSheet, sheet_for, sheet_of

AWKWARD = 'a "b" \\ ]c}\n[d'
HAND = "4k4/9/9/9/9/9/9/9/4K4 w 12Prb 1"
BISHOPS = "7g7f 3c3d 8h2b+ 3a2b B*4e"


def played(sheet, names):
    for name in names.split():
        sheet.push(sheet.action(name))
    return sheet


def read_back(file, text):
    file.write_bytes(text.encode())
    return read_records(file).games


def test_sgf_is_written_as_others_read_it(tmp_path):
    sheet = played(GoSheet(9, 0.5, black=[20, 60], white_first=True), "e5 pass A1")
    text = sheet.text(AWKWARD, "黒", 1.0, AWKWARD)
    game = sgf.Sgf_game.from_bytes(text.encode())
    board, plays = sgf_moves.get_setup_and_moves(game)
    assert (game.get_player_name("w"), game.get_winner()) == (" ".join(AWKWARD.split()), "w")
    assert board.list_occupied_points() == [("b", (2, 6)), ("b", (6, 2))]
    assert plays == [("w", (4, 4)), ("b", None), ("w", (0, 0))]
    expected = ("go_9x9", sheet.start, sheet.actions, 1.0, 0.5)
    np.testing.assert_equal(read_back(tmp_path / "a.sgf", text)[0][:5], expected)


def test_pgn_is_written_as_others_read_it(tmp_path):
    sheet = played(sheet_for("chess", "4k2r/8/8/8/8/8/1p6/N3K3 b k - bm e4"), "e8g8 e1e2 b2a1q")
    text = sheet.text(AWKWARD, "b", 1.0, AWKWARD)
    game = chess.pgn.read_game(io.StringIO(text))
    assert (game.headers["Black"], game.headers["Result"]) == (" ".join(AWKWARD.split()), "0-1")
    assert ([move.uci() for move in game.mainline_moves()], game.errors) == (sheet.names, [])
    expected = ("chess", sheet.start, sheet.actions, 1.0)
    np.testing.assert_equal(
        [x[:4] for x in read_back(tmp_path / "a.pgn", text * 2)], [expected] * 2
    )


@pytest.mark.parametrize(("outcome", "winner"), [(1.0, "b"), (-1.0, "w"), (0.0, "-"), (None, "-")])
def test_csa_is_written_as_others_read_it(tmp_path, outcome, winner):
    text = played(sheet_for("shogi"), BISHOPS).text(AWKWARD, "b", outcome, AWKWARD)
    (game,) = shogi.CSA.Parser.parse_str(text)
    assert (game["moves"], game["win"]) == (BISHOPS.split(), winner)
    sheet = played(sheet_for("shogi", HAND), "R*1i 5i5h")
    (record,) = read_back(tmp_path / "a.csa", sheet.text("a", "b", outcome))
    np.testing.assert_equal(record[1:4], (sheet.start, sheet.actions, outcome))


@pytest.mark.parametrize(
    ("name", "names", "actions"),
    [
        ("connect_four", "4 7", [3, 6]),
        ("othello", "f5 pass", [37, 64]),
        ("hex", "k1 swap", [10, 121]),
        ("go_9x9", "J9 A1", [8, 72]),
        ("chess", "a2a4 a7a5", [90, 90]),
        ("shogi", "1g1f 9c9d", [5, 5]),
        ("animal_shogi", "3 14", [3, 14]),
    ],
)
def test_a_sheet_plays_copies_and_takes_back(name, names, actions):
    sheet = played(sheet_of(Board(), name), names)
    twin = sheet.copy()
    assert [twin.pop(), twin.pop()] == actions[::-1]
    assert (sheet.actions, sheet.names, sheet.start) == (actions, names.split(), None)
    assert played(twin, names).text("a", "b", None) == sheet.text("a", "b", None)
    for word in ("", "0000x", "z99", "-1"):
        with pytest.raises(UsageError, match="move"):
            sheet.action(word)


@pytest.mark.parametrize(
    ("name", "start", "move"),
    [
        ("chess", "", "0000"),
        ("chess", "", "e2e5"),
        ("shogi", HAND, "R*5i"),  # on a piece
        ("shogi", "R6gk/9/8G/9/9/9/9/9/4K4 b P 1", "P*1b"),  # mates, as the gold is pinned
    ],
)
def test_an_illegal_move_has_no_action(name, start, move):
    with pytest.raises(UsageError, match="not a legal move"):
        sheet_for(name, start).action(move)


@pytest.mark.parametrize(
    ("sfen", "message"),
    [
        ("7g7f", "an SFEN has"),
        (HAND.replace("4K4", "4K3X"), "'X' is not a piece"),
        (HAND.replace("/9", "", 1), "9 ranks"),
        (HAND.replace("12P", "19P"), "18 of the piece 'P'"),
        (HAND.replace("12P", "K"), "pieces in hand"),
        (HAND.replace("4k4", "N3k4"), "never move"),
        (HAND.replace("/9/9", "/p8/p8", 1), "two pawns"),
        (HAND.replace("/9", "/4r4", 1), "not to move is in check"),
    ],
)
def test_a_bad_sfen_is_refused(sfen, message):
    with pytest.raises(UsageError, match=message):
        sheet_for("shogi", sfen)
