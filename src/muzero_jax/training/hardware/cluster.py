"""Joining several hosts into one run."""

import sys

from muzero_jax.core.errors import UsageError


def join(cluster: str, processes: int | None = None, process_id: int | None = None) -> None:
    """Call it first, on every host. `cluster` is the coordinator's HOST:PORT, or "auto".

    Only "auto" lets JAX look for a cluster, which on Cloud TPU asks the metadata server.
    """
    if cluster == "auto":
        if (processes, process_id) != (None, None):
            raise UsageError("The cluster 'auto' finds its processes itself. Give no count or id.")
    else:
        host, _, port = cluster.rpartition(":")
        if not (host and port.isdecimal() and 0 < int(port) < 2**16):
            raise UsageError(f"The cluster must be 'auto' or HOST:PORT, not {cluster!r}.")
        if processes is None or process_id is None or not 0 <= process_id < processes:
            raise UsageError("HOST:PORT needs the number of processes, and a process id below it.")
    if "pgx" in sys.modules:
        raise UsageError(
            "Join the cluster before importing pgx, which starts JAX on this host alone."
        )

    import jax

    # It would swallow a SIGTERM that comes before training starts.
    jax.config.update("jax_enable_preemption_service", False)
    # Otherwise the coordinator would listen on every interface.
    explicit = {"coordinator_bind_address": cluster, "cluster_detection_method": "deactivate"}
    try:
        if cluster == "auto":
            jax.distributed.initialize()
        else:
            jax.distributed.initialize(cluster, processes, process_id, **explicit)  # type: ignore[arg-type]
    except (RuntimeError, ValueError) as error:
        raise UsageError(f"Cannot join the cluster: {error}") from error
