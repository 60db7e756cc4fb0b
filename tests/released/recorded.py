"""Reads what version 0.1.0 computed, from the archive unpacked in the working folder."""

import collections
import json
from pathlib import Path

import numpy as np
import tensorflow as tf


def read(*path):
    return json.loads(Path(*path).read_text())


def outputs(name, export):
    """Calls an export on the inputs that were recorded for the run `name`.

    Returns:
        Each output, as a pair of today's value and the recorded one, by signature and name.
    """
    calls = collections.defaultdict(lambda: collections.defaultdict(dict))
    with np.load(Path(name, "signatures.npz")) as arrays:
        for key, array in arrays.items():
            model, signature, side, tensor = key.split("/")
            if model == export.parent.name:
                calls[signature][side][tensor] = array
    assert calls
    model, pairs = tf.saved_model.load(str(export)), {}
    for signature, call in calls.items():
        given = model.signatures[signature](
            **{k: tf.constant(x) for k, x in call["inputs"].items()}
        )
        for tensor, recorded in call["outputs"].items():
            pairs[signature, tensor] = given[tensor].numpy(), recorded
    return pairs


def assert_same_outputs(name, export):
    """The tolerance allows for another processor's rounding."""
    for key, (given, recorded) in outputs(name, export).items():
        np.testing.assert_allclose(given * 1.0, recorded * 1.0, atol=1e-3, err_msg=str(key))
