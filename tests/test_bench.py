import json

import jax
import jax.numpy as jnp
import pytest
from toys import random_model

from muzero_jax import bench, search
from muzero_jax.bench import report
from muzero_jax.bench.workloads import toy_workloads
from muzero_jax.cli import main


def test_the_command_writes_a_table_json_and_a_plot(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(report.SUITES, "deep", lambda: toy_workloads([(2, 362, 12)], peak=0.99))
    assert (
        main(
            [
                "bench",
                "search",
                "--suites",
                "deep",
                "--seconds",
                "0.01",
                "--out",
                str(tmp_path),
                "--json",
            ]
        )
        == 0
    )
    output, table = capsys.readouterr()
    assert json.loads(output) == json.loads((tmp_path / "search.json").read_text())
    for result in json.loads(output)["suites"]["deep"]["results"]:
        assert result["name"] in table
        assert result["agreement"] == 1
        assert result["memory_bytes"] < result["mctx_memory_bytes"] / 2
        assert result["speedup"] == pytest.approx(
            result["simulations_per_second"] / result["mctx_simulations_per_second"]
        )
    assert (tmp_path / "search.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("compiles", ["0", "101"])
def test_the_command_refuses_a_number_of_compiles_out_of_range(compiles, capsys):
    assert main(["bench", "search", "--compiles", compiles]) == 2
    assert "--compiles must be from 1 to 100" in capsys.readouterr().err


def test_every_compile_is_timed_cold():
    def counts(x):
        return (jnp.cumsum(x)[None],)

    events = []

    def note(event, *_, **__):
        events.append(event.rsplit("/", 1)[-1])

    workload = bench.Workload("sums", 1, (jnp.ones(3),), counts, counts, counts)
    jax.monitoring.register_event_listener(note)
    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        bench.measure(workload, seconds=0.001, compiles=3)
        assert events.count("backend_compile_duration") == 7
        assert "compile_requests_use_cache" not in events
        jax.jit(lambda x: counts(x + 1))(*workload.arguments)
        assert "compile_requests_use_cache" in events
    finally:
        jax.monitoring.unregister_event_listener(note)
        jax.monitoring.unregister_event_duration_listener(note)


def test_a_users_own_rule_is_seen_to_disagree():
    mine = search.Search(search.chance, search.chance)
    workload = bench.policy_workload("mine", *random_model(8, 7), 16, policy=mine)
    assert bench.measure(workload, seconds=0.01).agreement < 0.5
