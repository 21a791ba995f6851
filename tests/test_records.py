"""Reading game records from files, folders and archives."""

import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest
from sgfmill import boards

from muzero_jax.cli import main
from muzero_jax.core.errors import UsageError
from muzero_jax.records import extra, sources
from muzero_jax.records.go_rules import first_foul
from muzero_jax.records.notation import notation_for
from muzero_jax.records.reading import read_records
from muzero_jax.records.sheets import GoSheet, sheet_for

GAME = b"(;SZ[5]RE[W+R];B[cc];W[bb])"
KO = "SZ[5]AB[ba][ab][bc]AW[ca][bb][db][cc]"  # Black takes at cb
HAND = "4k4/9/9/9/9/9/9/9/4K4 w 12Prb 1"
CSA = "V2.2\nN+a,b\nPI\n+\n+7776FU,T1\n-3334FU\nT2\n+8822UM\n-3122GI\n+0045KA\n%TORYO\n"
KIF = """\
手合割:平手\u3000\u3000
先手:表
手数----指手---------消費時間--
*注:コメント
   1 7六歩(77)   ( 0:02/00:00:02)+
   2 3四歩(33)   ( 0:01/00:00:01)
   3 2二角成(88) (00:31 / 00:00:31)
   4 同 銀(31)
   5 4五角打
   6 投了
まで5手で先手の勝ち

変化:1手
   1 2六歩(27)
   2 中断
"""
BISHOPS = "7g7f 3c3d 8h2b+ 3a2b B*4e"


def wide(kif):
    """KIF's full-width colons and files, which would look like ASCII's here."""
    for narrow in [
        *(x + ":" for x in "割手注化駒"),
        *(f"{x}{y}" for x in "23457" for y in "二四五六"),
    ]:
        kif = kif.replace(narrow, "".join(chr(ord(x) + 0xFEE0) if x < "~" else x for x in narrow))
    return kif


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_records([tmp_path / name])

    return read


def moves(record, start=""):
    sheet = sheet_for(record.game, start)
    for action in record.actions:
        sheet.push(action)
    return " ".join(sheet.names)


def tar(members, mode="w"):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "names", "outcome"),
    [
        ("(;RE[B+R];B[pd];W[tt];B[])", "Q16 pass pass", 1),
        ("junk (;SZ[5]RE[Draw]C[\\] (;B[aa\\]];B[cc](;W[bb];B[dd])(;W[aa])) x", "C3 B4 D2", 0),
        ("(\r\n;SZ[5:5]RE[Void];B[aa]\r\n;B[bb];W[cc])", "A5 pass B4 C3", None),
        ("(SZ[5]RE[W+0.5];Black[aa])", "A5", -1),
        ("(;SZ[5]RE[?]" + "(;B[]" * 1500 + ")" * 1501, "pass " * 2998 + "pass", None),
    ],
    ids=range(5),
)
def test_sgf_gives_its_main_line(read, text, names, outcome):
    (record,), skipped = read("a.SGF", text)
    assert (moves(record), record.outcome, record.start, skipped) == (names, outcome, None, [])


def test_set_up_stones_do_not_decide_who_moves_first(read):
    games, _ = read("a.sgf", "(;SZ[9]AB[cc];B[gg];W[cg])(;SZ[3]KM[0.5]RE[W+1];AB[aa:ba];W[cc])")
    found = [(np.flatnonzero(x.start.stones).tolist(), x.start.color, x.actions) for x in games]
    assert found == [([20], 0, [60, 56]), ([0, 1], 1, [8])]
    assert [(x.outcome, x.komi) for x in games] == [(None, None), (1, 0.5)]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("shift_jis", "表"),  # its second byte is a backslash
        ("shift_jis", "江戸ゾ(9p)"),  # and here a bracket
        ("gbk", "柯洁慮"),
        ("big5", "許功也"),
        ("latin_1", "José"),
        ("utf-8-sig", "名\\] AB[aa\\]"),
        ("utf-16", "名"),
    ],
)
def test_a_name_in_any_encoding_hides_no_move(read, encoding, name):
    text = f"(;PB[{name}]SZ[5];B[cc]C[{name}];W[bb]C[{name}])"
    games, skipped = read("a.sgf", text.encode(encoding))
    assert ([x.actions for x in games], skipped) == ([[12, 6]], [])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("(;SZ[5];B[aa];W[aa])", "move 2, A5, is on an occupied point"),
        ("(;SZ[5]AW[ba][ab];B[aa])", "move 1, A5, is suicide"),
        (f"(;{KO}RE[B+R];B[cb];W[bb])", "move 2, B4, retakes a ko"),
        ("(;SZ[5];B[af])", "off the board"),
        ("(;SZ[5];B[aa];AE[aa];W[bb])", "added or removed after move 1"),
        ("(;SZ[5]AB[aa]AW[ba][ab])", "no liberty"),
        ("(;SZ[5]AB[aa]AW[aa])", "both colours"),
        ("(;HA[4];W[aa])", "does not say where"),
        ("(;GM[11];B[aa])", "not Go"),
        ("(;SZ[9:13])", "square board"),
        ("(;SZ[25])", "square board"),
        ("(;SZ[5];B[aa]", "cut short"),
        ("(;SZ[5]C[a [3k]: :) ](;B[aa])(;B[bb]))", "not well-formed"),
        ("(;SZ[5];B[aa]C[cut", "cut short"),
        ("(;SZ[5];B[aa]C[a (see [1]) b](;W[bb])(;W[cc]))", "goes on after"),
        ("(;SZ[5];B[aa]);W[bb])", "goes on after"),
        (";SZ[5];B[aa](;W[bb])(;W[cc]))", "beginning is missing"),
        ("(;" * 20_000, "nested more than 10,000"),
        ("(" + ";" * 600_000 + ")", "more than 500,000 nodes"),
    ],
    ids=lambda x: x[:20],
)
def test_a_bad_go_game_is_listed_and_the_rest_are_read(read, text, reason):
    games, (skipped,) = read("a.sgf", GAME + text.encode() + GAME)
    assert [x.actions for x in games] == [[12, 6]] * 2
    assert skipped.reason.startswith("game 2: ")
    assert reason in skipped.reason


def test_games_of_any_kind_are_read_after_a_damaged_one(read):
    text = f"(;SZ[5];B[aa] (;C[a (b) {'c' * 900}]PB[d];B[ba]) (TE[e];B[ca]) me [3k] :) (;B[da])"
    games, skipped = read("a.sgf", text)
    assert ([x.actions for x in games], len(skipped)) == ([[1], [2], [3]], 1)


def test_a_game_forfeited_by_its_last_move_is_read_up_to_it(read):
    (record,), _ = read("a.sgf", f"(;{KO}RE[B+F];B[cb];W[bb])")
    assert (record.actions, record.outcome) == ([7], 1)


def test_fouls_in_go_are_those_that_sgfmill_sees():
    generator, seen = np.random.default_rng(0), set()
    sheet, board, ko, actions = GoSheet(4), boards.Board(4), None, []
    for action in generator.integers(17, size=1500).tolist():
        after, point, foul, new_ko = board.copy(), sheet.point(action), None, None
        if point and board.get(*point):
            foul = "is on an occupied point"
        elif point:
            new_ko = after.play(*point, "bw"[len(actions) % 2])
            foul = "retakes a ko at once" if point == ko else None
            foul = foul if after.get(*point) else "is suicide"
        assert first_foul(sheet, [*actions, action]) == (foul and (len(actions), foul))
        seen.add(foul)
        if not foul:
            board, ko, actions = after, new_ko, [*actions, action]
    assert len(seen) == 4


def test_pgn_gives_main_lines(read):
    text = (
        '[Event "é"]\n\n[Result "0-1"]\n\n1.e4!? {a\n\n(b} e5 (1... c5 (1... Xx9) 2. a3) $1\n\n'
        "2. Nf3 ; Nc3\n%Nc3\n2... Nf6 +/- 3. f1c4 Bc5 4. 0-0 0-1\n"
        '[Event ""]\n[FEN "4k3/8/8/8/8/8/p7/4K3 b Kq - 0 9"]\n9... a1=N 0-1\n0-1\n\n1. d4 *'
    )
    for content in (text.replace("\n", "\r\n").encode("latin_1"), text.encode("utf-8-sig")):
        games, skipped = read("a.pgn", content)
        assert moves(games[0]) == "e2e4 e7e5 g1f3 g8f6 f1c4 f8c5 e1g1"
        assert moves(games[1], "4k3/8/8/8/8/8/p7/4K3 b - -") == "a2a1n"
        assert ([x.outcome for x in games], games[1].start.color, skipped) == ([-1, 1, None], 1, [])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("1. e4 e5 2. Ke3 Nf6 1-0", "2. 'Ke3' is not a legal move"),
        ("1. e4 e5 2. Xy9 Xy9 3. d4 1-0", "'Xy9' is not a legal move"),
        ("1. e4 -- 2. d4 *", "'--' is not a legal move"),
        ('[Variant "Atomic"]\n1. e4 *', "variant 'Atomic'"),
        ('[FEN "rk6/8/8/8/8/8/8/RK6 w Aa - 0 1"]\n*', "Chess960"),
        ('[FEN "8/8/8/8/8/8/8/K7 w - - 0 1"]\n*', "needs one king"),
        ('[FEN "x"]\n*', "not a FEN"),
        ('[Result "1-0"]\n1. e4 0-1', "different results"),
        ('[Variant "Atomic"]\n[Site x]\n[White "w"]\n1. e4 *', "tag 'Site' is not well-formed"),
        ("1. e4 e5 3. Bc4 *", "move 2 is numbered 3"),
        ("1. e4 {e5", "comment is never closed"),
        ("1. e4 (1. d4", "variation is never closed"),
        ("(" * 20_000, "nested more than 10,000"),
        ("Nf3 Nf6 Ng1 Ng8 " * 3000, "more than 10,000 moves"),
    ],
    ids=lambda x: x[:20],
)
def test_a_bad_chess_game_is_listed_and_the_rest_are_read(read, text, reason):
    game = '[Event "a"]\n\n1. e4 {x} e5 1-0\n\n'
    games, (skipped,) = read("a.pgn", f'{game}[Event "b"]\n{text}\n\n{game}')
    assert [moves(x) for x in games] == ["e2e4 e7e5"] * 2
    assert reason in skipped.reason


def test_chess_games_without_an_event_stay_apart(read):
    fen = '[White "a"]\n[FEN "4k3/4p3/8/8/8/8/4P3/4K3 w - - 0 1"]\n\n'
    game = '[White "b"]\n[Time-Control "5"]\n\n1. e4 {x} 1\u2026e5 1-0\n\n'
    games, (skipped,) = read("a.pgn", fen + game + game.replace("}", "") + game)
    assert [(x.start is None, len(x.actions)) for x in games] == [(False, 0), (True, 2), (True, 2)]
    assert skipped.reason == "game 3: a comment is never closed"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csa", f"{CSA}/\n{CSA}".replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csa", f"'表\n{CSA}{CSA}".encode("cp932")),
        ("a.kif", wide(KIF * 2).replace("\n", "\r\n").encode("cp932")),
        ("a.KIFU", wide(KIF * 2).encode()),
        ("a.kifu", wide(KIF.replace("   3 ", "注:続き\n   3 ") * 2).encode()),
        ("a.csa", CSA.encode("utf-8-sig") * 2),
    ],
    ids=range(6),
)
def test_shogi_records_give_their_main_lines(read, name, content):
    games, skipped = read(name, content)
    assert ([(moves(x), x.outcome, x.start) for x in games], skipped) == (
        [(BISHOPS, 1, None)] * 2,
        [],
    )


def test_shogi_handicaps_and_diagrams(read):
    (kif,), _ = read("a.kif", wide("手合割:角落ち\n1 3四歩(33)\n2 投了"))
    (csa,), _ = read("a.csa", "PI22KA\n-\n-3334FU\n%TORYO")
    np.testing.assert_equal(kif[:4], csa[:4])
    assert (kif.start.color, (kif.start.board == 4).sum(), kif.outcome) == (1, 0, 1)
    empty = " ・" * 4
    ranks = [f"|{empty}{piece}{empty}|" for piece in ["v玉", *[" ・"] * 7, " 王"]]
    lines = ["後手の持駒:飛 角", *ranks, "先手の持駒:歩十二", "後手番", "1 5五角打"]
    (kif,), _ = read("b.kif", wide("\n".join(lines)))
    np.testing.assert_equal(kif.start, sheet_for("shogi", HAND).start)
    assert moves(kif, HAND) == "B*5e"
    (typed,), _ = read("b.kif", "\n".join(lines[:-1]).replace("持駒", "持ち駒") + "\n手数--")
    np.testing.assert_equal(typed.start, kif.start)
    (csa,), _ = read("b.csa", "P-51OU\nP+59OU55TO00FU\nP-00AL\n+")
    assert csa.start.hand.tolist() == [[1, 0, 0, 0, 0, 0, 0], [16, 4, 4, 4, 2, 2, 4]]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.csa", CSA.replace("0045KA", "0011KA"), "move 5, '+0011KA', is illegal"),
        ("a.csa", CSA.replace("8822UM", "8822RY"), "wrong piece"),
        ("a.csa", CSA.replace("-3334", "+3334"), "move 2"),
        ("a.csa", "P-51OU\n+", "needs one king"),
        ("a.kif", wide(KIF).replace("(77)", "(78)"), "move 1"),
        ("a.kif", wide(KIF).replace("   4 ", "   7 "), "not the move after move 3"),
        ("a.kif", wide(KIF.replace("平手", "その他")), "needs a diagram"),
        ("a.kif", wide("21 7六歩(77)"), "not the move after move 0"),
        ("a.csa", "Dear reader", "position"),
        ("a.kif", "Dear reader", "no game"),
        ("a.pgn", "Dear reader", "'Dear' is not a legal move"),
        ("a.sgf", "Dear reader", "no game"),
        ("a.pgn", "", "no game"),
        ("a.txt", GAME, "only .sgf"),
        ("a.zip", GAME, "cannot be read"),
        ("a.sgf.gz", gzip.compress(GAME)[:-9], "cannot be read"),
        ("a.sgf.gz.gz.gz.gz", gzip.compress(gzip.compress(gzip.compress(GAME))), "nested"),
        ("a.zip", zipped({"readme": ""}), "no records"),
    ],
    ids=range(18),
)
def test_what_cannot_be_read_is_listed(read, name, content, reason):
    games, (skipped,) = read(name, content)
    assert not games
    assert skipped.file.endswith(name)
    assert reason in skipped.reason


def test_folders_and_archives_are_read_in_place(tmp_path):
    files = {
        "a.sgf.gz": gzip.compress(GAME),
        "b.SGF.BZ2": bz2.compress(GAME),
        "c.sgf.xz": lzma.compress(GAME),
        "d.tar": tar({"x.sgf": GAME, "y.sgf": GAME})[:1100],
        "e.tgz": tar({"../x.sgf": GAME, "y.zip": zipped({"z.sgf": GAME})}, "w:gz"),
        "f.zip": zipped({"__MACOSX/._x.sgf": "\0", "bad.sgf.gz": "x", "x.sgf": GAME}),
        "notes.txt": GAME,
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "loop").symlink_to(tmp_path)
    games, skipped = read_records(tmp_path)
    assert [x.source.removeprefix(f"{tmp_path}/") for x in games] == [
        *list(files)[:3],
        *["d.tar/x.sgf", "e.tgz/../x.sgf", "e.tgz/y.zip/z.sgf", "f.zip/x.sgf"],
    ]
    assert [x.file.removeprefix(f"{tmp_path}/") for x in skipped] == ["d.tar", "f.zip/bad.sgf.gz"]
    assert len(list(tmp_path.iterdir())) == len(files) + 1


def test_huge_files_and_bombs_are_refused(read, monkeypatch):
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 2**20)
    huge, large = GAME + b" " * 2**20, GAME + b" " * 2**19
    assert "larger than 1 MiB" in read("a.sgf", huge).skipped[0].reason
    assert "larger than 1 MiB" in read("a.sgf.gz", gzip.compress(huge)).skipped[0].reason
    games, (skipped,) = read("a.zip", zipped({f"{x}.sgf": large for x in range(4)}))
    assert (len(games), skipped.reason) == (1, "it unpacks to more than 200 times its size")


def test_the_command_reports_without_jax(tmp_path):
    (tmp_path / "a.sgf").write_bytes(GAME + b"(;GM[2])")
    code = "import sys, muzero_jax.cli as c; sys.exit(c.main() or 'jax' in sys.modules)"
    command = [sys.executable, "-c", code, "records", str(tmp_path), "--json"]
    assert json.loads(subprocess.run(command, check=True, capture_output=True).stdout) == {
        "games": 1,
        "moves": 2,
        "by_game": {"go_5x5": 1},
        "without_result": 0,
        "skipped": [{"file": str(tmp_path / "a.sgf"), "reason": "game 2: GM[2] is not Go"}],
    }


def test_the_command_makes_rows_and_names_a_missing_file(tmp_path, capsys):
    (tmp_path / "a.sgf").write_bytes(GAME + b"(;SZ[5];B[aa])")
    assert main(["records", str(tmp_path), "--rows", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 3
    assert main(["records", str(tmp_path / "b.sgf")]) == 2
    assert "no file or folder" in capsys.readouterr().err


def test_a_missing_extra_is_named(read, monkeypatch):
    extra.library.cache_clear()
    monkeypatch.setitem(sys.modules, "chess", None)
    with pytest.raises(UsageError, match=r"\.\[notation\]"):
        read("a.pgn", "1. e4 *")
    assert notation_for("chess").name("", 73 + 17) == "a2a4"
