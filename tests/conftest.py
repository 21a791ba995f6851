import gc
import importlib.metadata
import os
import tempfile

# Two devices for the shard_map tests, and less optimisation because the suite is mostly compiling.
os.environ["XLA_FLAGS"] = (
    "--xla_force_host_platform_device_count=2 --xla_backend_optimization_level=0 "
    "--xla_llvm_disable_expensive_passes=true --xla_cpu_parallel_codegen_split_count=1"
)
if importlib.metadata.version("jaxlib").startswith("0.10."):
    # Its older code generator, which later versions lack, compiles in under half the time.
    os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"

# Each run of the suite compiles afresh, and leaves the user's cache alone. Workers inherit this.
if "PYTEST_XDIST_WORKER" not in os.environ:
    CACHE = tempfile.TemporaryDirectory()
    os.environ["JAX_COMPILATION_CACHE_DIR"] = CACHE.name
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"

# Traces make millions of objects that stay, which Python would keep searching for garbage.
gc.set_threshold(100_000)
