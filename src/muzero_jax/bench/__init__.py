"""Times the search beside mctx's, in one run, on built-in workloads or a user's own."""

from muzero_jax.bench.measure import Result, Workload, measure
from muzero_jax.bench.report import bench_search
from muzero_jax.bench.workloads import policy_workload, toy_model

__all__ = ["Result", "Workload", "bench_search", "measure", "policy_workload", "toy_model"]
