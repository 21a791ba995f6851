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
