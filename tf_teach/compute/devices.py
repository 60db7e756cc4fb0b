"""Sets TensorFlow up for this machine's devices, and chooses where learners run."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import tensorflow as tf

from tf_teach.errors import ConfigError
from tf_teach.terminal import quiet, variables

# The disabled passes would hand matrix products to Eigen, or leave sums unvectorised.
_XLA_CPU_FLAGS = [
    "--xla_cpu_multi_thread_eigen=false",
    "--xla_disable_hlo_passes=transpose-folding,dot-merger,tree_reduction_rewriter,"
    "cpu-parallel-task-assigner",
]
if tf.__version__.startswith("2.15."):
    # For networks of our size, XLA's own matrix product is twice as fast as Eigen's.
    _XLA_CPU_FLAGS += [
        "--xla_backend_extra_options=xla_force_enable_experimental_llvm_ir_gemm,"
        "xla_llvm_ir_gemm_tile_size=10:4:2*vectwidth"
    ]
else:
    # The older code generator takes a third less time, and its code is as fast.
    _XLA_CPU_FLAGS += [
        "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true",
        "--xla_cpu_parallel_codegen_split_count=1",
    ]
_XLA_NOTICES = rb"WARNING: All log messages before absl|I\d{4} .* Compiled cluster using XLA"
_FLAG_VARIABLES = ("XLA_FLAGS", "TF_XLA_FLAGS")
_TRY_XLA = """
import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
import tensorflow as tf; tf.function(lambda: tf.constant(0) + 1, jit_compile=True)()
"""


@functools.cache
def prepare() -> None:
    """Turns memory growth on for GPUs, and tunes XLA for CPUs. The user's XLA_FLAGS win.

    TensorFlow takes both settings once, so neither applies in a process that already used it.
    """
    _check_users_flags()
    gpus = tf.config.get_visible_devices("GPU")
    for gpu in gpus:
        with contextlib.suppress(RuntimeError):
            tf.config.experimental.set_memory_growth(gpu, True)
    # XLA reads the variable at its first compilation, which it also announces.
    flags = " ".join([*(() if gpus else _XLA_CPU_FLAGS), _users_xla_flags()]).strip()
    with variables.overridden(XLA_FLAGS=flags), quiet.dropping_lines(_XLA_NOTICES):
        tf.function(lambda: tf.constant(0) + 1, jit_compile=True, autograph=False)()


def _users_xla_flags() -> str:
    """XLA_FLAGS holds flags, or the name of a file of them."""
    value = os.environ.get("XLA_FLAGS", "").strip()
    return Path(value).read_text() if value and not value.startswith("-") else value


def _check_users_flags() -> None:
    """XLA ends the process at a flag that it can't parse, so another process tries them."""
    given = [f"{x}={os.environ[x]!r}" for x in _FLAG_VARIABLES if os.environ.get(x, "").strip()]
    if not given:
        return
    trial = subprocess.run(
        [sys.executable, "-P", "-c", _TRY_XLA],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if trial.returncode:
        causes = re.findall(r"^(?:\S+ \S+ F|F\d{4}) [^]]*\] (.*)", trial.stderr, re.MULTILINE)
        raise ConfigError(
            f"TensorFlow {tf.__version__} stops at {' and '.join(given)}. Correct or unset that. "
            f"It says: {' '.join(causes) or trial.stderr[-300:]}"
        )


def strategy(tpu: str | None = None) -> tf.distribute.Strategy:
    """The named TPU's cores, else all GPUs, else one device. No TPU is ever looked for."""
    if tpu:
        try:
            resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu)
            tf.config.experimental_connect_to_cluster(resolver)
            tf.tpu.experimental.initialize_tpu_system(resolver)
        except (ImportError, RuntimeError, ValueError, tf.errors.OpError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ConfigError(f"Can't use the TPU '{tpu}': {cause}") from error
        return tf.distribute.TPUStrategy(resolver)
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return mirrored_on(None)
    return tf.distribute.get_strategy()


@functools.cache
def mirrored_on(names: tuple[str, ...] | None) -> tf.distribute.Strategy:
    """One strategy for the whole process: a second would reuse the first's collective keys."""
    return tf.distribute.MirroredStrategy(names)
