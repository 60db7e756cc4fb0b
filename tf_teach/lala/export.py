"""Exports a DualGCN as a SavedModel that loads with TensorFlow alone, and reads one back."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import tensorflow as tf

from tf_teach.errors import ConfigError
from tf_teach.lala.dual_gcn import DualGcn
from tf_teach.policies.saved_model import export, load, require_shape


def export_advisor(advisor: DualGcn, directory: Path, causal: bool = False) -> Path:
    """Saves the signatures `serving_default`, `causal` and `masked`.

    B, T and N are free, and so is A if the network allows. `causal` says which mode
    `serving_default` uses.
    """
    shape = [None, None, None, advisor.actions]
    inputs = [
        tf.TensorSpec(shape, name="decisions"),
        tf.TensorSpec(shape, tf.bool, name="action_mask"),
        tf.TensorSpec(shape[:3], tf.bool, name="active"),
        tf.TensorSpec([], tf.bool, name="causal"),
    ]

    @tf.function(input_signature=inputs, autograph=False)
    def masked(
        decisions: tf.Tensor, action_mask: tf.Tensor, active: tf.Tensor, causal: tf.Tensor
    ) -> dict:
        decisions = require_shape("decisions", decisions, shape)
        sizes = tf.unstack(tf.shape(decisions), 4)
        action_mask = require_shape("action_mask", action_mask, sizes)
        active = require_shape("active", active, sizes[:3])
        causal = require_shape("causal", causal, [])
        return {"advice": advisor(decisions, action_mask, active, causal)}

    def unmasked(causal: bool) -> tf.types.experimental.PolymorphicFunction:
        def advise(decisions: tf.Tensor) -> dict:
            allowed = tf.ones_like(require_shape("decisions", decisions, shape), tf.bool)
            return masked(decisions, allowed, tf.reduce_any(allowed, axis=-1), causal)

        return tf.function(advise, input_signature=inputs[:1], autograph=False)

    module = tf.Module()
    module.weights = list(advisor.weights)
    signatures = {"serving_default": unmasked(causal), "causal": unmasked(True), "masked": masked}
    return export(module, signatures, directory)


def exported_weights(directory: str | Path, advisor: DualGcn) -> list[np.ndarray]:
    """The weights in an exported advisor, checked against a built network's."""
    try:
        weights = load(Path(directory), "causal").weights
    except ConfigError as error:
        raise ConfigError(
            f"{directory} is not an exported advisor, such as runs/NAME/export/advisor/1: {error}"
        ) from error
    if [x.shape for x in weights] != [x.shape for x in advisor.weights]:
        raise ConfigError(f"The network in {directory} has other sizes than Advising.network.")
    return [x.numpy() for x in weights]
