"""A small table's layout, and items whose content follows from their ids."""

import numpy as np
import pytest
import tensorflow as tf

from tf_teach.replay.in_process import InProcessReplay
from tf_teach.replay.reverb_replay import ReverbReplay

REPLAYS = [InProcessReplay, pytest.param(ReverbReplay, marks=pytest.mark.reverb)]
LAYOUT = {"id": tf.TensorSpec((), tf.int32), "steps": tf.TensorSpec((3, 2))}


def items(ids):
    ids = np.array(ids, np.int32)
    return {"id": ids, "steps": np.tile(ids[:, None, None] + 0.5, (1, 3, 2))}
