"""A small table's layout, and items whose content follows from their ids."""

import numpy as np
import tensorflow as tf

LAYOUT = {"id": tf.TensorSpec((), tf.int32), "steps": tf.TensorSpec((3, 2))}


def items(ids):
    ids = np.array(ids, np.int32)
    return {"id": ids, "steps": np.tile(ids[:, None, None] + 0.5, (1, 3, 2))}
