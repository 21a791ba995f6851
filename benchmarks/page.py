"""Times the page's moves through HTTP: `python benchmarks/page.py RUN...`.

It starts `muzero-jax serve` on each run and plays random moves against the agent at its default
strength. A move is both requests that a click makes. In a one-player task it is one step with its
picture.
"""

import argparse
import http.client
import json
import random
import re
import statistics
import subprocess
import sys
import time

import psutil


def time_moves(port: int, count: int) -> tuple[int, list[float]]:
    connection, generator = http.client.HTTPConnection("127.0.0.1", port), random.Random(0)

    def ask(route: str, **body):
        headers = {"Content-Type": "application/json"}
        connection.request("POST", f"/api/{route}", json.dumps(body).encode(), headers)
        answer = json.load(connection.getresponse())
        if "error" in answer:
            sys.exit(answer["error"])
        return answer

    run, seconds, state = ask("agent"), [], None
    agent = {"simulations": run["simulations"], "iteration": run["iteration"]}
    while len(seconds) < count:
        if run["mode"] == "watch":
            if state is None or state["over"]:
                state = ask("episode", seed=len(seconds))
            started = time.perf_counter()
            state = ask("step", token=state["token"], **agent)
        else:
            if state is None or state["outcome"] is not None:
                state = ask("position", moves=[])
            moves = [*state["moves"], generator.choice(state["diagram"]["moves"])["action"]]
            started = time.perf_counter()
            state = ask("position", moves=moves)
            if state["outcome"] is not None:
                continue
            state = ask("move", moves=moves, **agent)["position"]
        seconds.append(time.perf_counter() - started)
    return run["simulations"], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--moves", type=int, default=40)
    options = parser.parse_args()
    print("| Run | Simulations | Start, s | Median, ms | Slowest, ms | Server's CPU a move, ms |")
    print("|---|---|---|---|---|---|")
    for run in options.runs:
        command = [sys.executable, "-m", "muzero_jax", "serve", run, "--port=0", "--no-browser"]
        started = time.perf_counter()
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = re.search(r":(\d+)/", server.stdout.readline())
                if address is None:
                    sys.exit(f"{run} cannot be served.")
                ready, before = time.perf_counter() - started, sum(server.cpu_times()[:2])
                simulations, seconds = time_moves(int(address[1]), options.moves)
                cpu = (sum(server.cpu_times()[:2]) - before) / len(seconds)
            finally:
                server.terminate()
        times = " | ".join(
            f"{1000 * x:.0f}" for x in (statistics.median(seconds), max(seconds), cpu)
        )
        print(f"| {run} | {simulations} | {ready:.0f} | {times} |", flush=True)


if __name__ == "__main__":
    main()
