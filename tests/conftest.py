import os

# Two devices for the shard_map tests, and less optimisation because the suite is mostly compiling.
os.environ["XLA_FLAGS"] = (
    "--xla_force_host_platform_device_count=2 --xla_backend_optimization_level=0"
)
