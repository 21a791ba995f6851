import importlib
import json
from pathlib import Path

import pytest


def run(name, seed, shares):
    points = zip((30, 60, 120, 600), shares, strict=True)
    curve = [{"seconds": t, "0": 0.5, "64": share} for t, share in points]
    return {"name": name, "seed": seed, "minutes": 10, "cores": 1, "curve": curve}


def test_times_are_to_the_plain_loops_median_and_a_dip_delays_holding_it(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "benchmarks")
    runs = [run("plain", seed, (0.6, 0.7, 0.8, x)) for seed, x in enumerate((0.85, 0.88, 0.95))]
    runs += [
        run("alphazero-connect4", 0, (0.88, 0.87, 0.9, 0.93)),
        run("alphazero-connect4", 1, (0.8, 0.89, 0.9, 0.94)),
        run("alphazero-connect4", 2, (0.8, 0.89, 0.9, 0.87)),
    ]
    importlib.import_module("strength_report").write(tmp_path, {"solved": runs})
    report = json.loads((tmp_path / "results.json").read_text())
    rows = {k: list(x.values()) for k, x in report["solved"]["summary"][runs[-1]["name"]].items()}
    assert rows["final % best moves, 64 simulations"] == pytest.approx([93, 93, 94, 87])
    assert rows["seconds to reach the plain loop's final"] == [60, 30, 60, 60]
    assert rows["seconds to hold the plain loop's final"] == [120, 120, 60, None]
    assert rows["times sooner, to hold it"] == [5, 5, 10, 0]
    assert (tmp_path / "strength.png").read_bytes().startswith(b"\x89PNG")


HEADER = "moves,column1,column2,column3,column4,column5,column6,column7\n"


def read_solved(text, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "benchmarks")
    (tmp_path / "solved.csv").write_text(text, encoding="utf-8")
    return importlib.import_module("strength").read_solved(tmp_path / "solved.csv")


def test_solved_positions_may_have_a_mark_spaces_and_blank_lines(tmp_path, monkeypatch):
    solved = read_solved(f"\ufeff{HEADER}  \n111111, , 1, 0, -1, 0, 0, 1\n", tmp_path, monkeypatch)
    assert solved == {"111111": {"2": 1, "3": 0, "4": -1, "5": 0, "6": 0, "7": 1}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("4,0,0,0,1,0,0,0\n44,0,0,0,1,0,0,0\n", "header"),
        (HEADER, "then positions"),
        (f"{HEADER}\n4,0,0,0,,0,0,0\n", "line 3"),
        (f"{HEADER}4,0,0,0,18,0,0,0\n", "line 2"),
        (f"{HEADER}7.24E+17,0,0,0,1,0,0,0\n", "line 2"),
    ],
)
def test_a_bad_file_of_solved_positions_is_refused(text, cause, tmp_path, monkeypatch):
    with pytest.raises(SystemExit, match=cause):
        read_solved(text, tmp_path, monkeypatch)
