"""Sets TensorFlow up for this machine's devices, and chooses where learners run."""

from __future__ import annotations

import contextlib
import functools
import os
from pathlib import Path

import tensorflow as tf

from tf_teach.errors import ConfigError
from tf_teach.terminal import quiet

# For networks of our size, XLA's own matrix product is twice as fast on a CPU as Eigen's. The
# disabled passes would hand products back to Eigen, or leave sums unvectorised.
_XLA_CPU_FLAGS = (
    "--xla_cpu_multi_thread_eigen=false",
    "--xla_backend_extra_options=xla_force_enable_experimental_llvm_ir_gemm,"
    "xla_llvm_ir_gemm_tile_size=10:4:2*vectwidth",
    "--xla_disable_hlo_passes=transpose-folding,dot-merger,tree_reduction_rewriter,"
    "cpu-parallel-task-assigner",
)


@functools.cache
def prepare() -> None:
    """Turns memory growth on for GPUs, and tunes XLA for CPUs. The user's XLA_FLAGS win.

    TensorFlow takes both settings once, so neither applies in a process that already used it.
    """
    gpus = tf.config.get_visible_devices("GPU")
    for gpu in gpus:
        with contextlib.suppress(RuntimeError):
            tf.config.experimental.set_memory_growth(gpu, True)
    if not gpus:
        # XLA reads the variable at its first compilation. Child processes don't inherit our part.
        own = os.environ.get("XLA_FLAGS", "")
        os.environ["XLA_FLAGS"] = " ".join([*_XLA_CPU_FLAGS, own])
        with quiet.native_logs_to(Path(os.devnull)):
            tf.function(lambda: tf.constant(0) + 1, jit_compile=True, autograph=False)()
        os.environ["XLA_FLAGS"] = own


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
