"""A method of one's own, as the Python API page and `Run`'s docstrings describe one."""

import gin
import numpy as np
import tensorflow as tf

from tf_teach.runs.experiment import Experiment


@gin.configurable
class Averaging(Experiment):
    """Stores a random number each episode, and keeps their sum and the count of those stored."""

    def __init__(self, episodes=10):
        self.episodes = episodes
        self.total, self.stored = tf.Variable(0.0), tf.Variable(0.0)

    def tables(self):
        return {"draws": 100}

    def run(self, run):
        table = run.table("draws", tf.TensorSpec([1]))
        run.track("sums", [self.total, self.stored])
        for episode in run.steps("training", self.episodes):
            draw = np.random.default_rng(run.seed_for("draw", episode).view(np.uint32)).random()
            table.add(np.array([[draw]], np.float32))
            self.total.assign_add(draw)
            self.stored.assign_add(table.size)
            run.check_finite({"sample": table.sample(2)})
            run.log("curve/return", episode + 1, float(self.total) / (episode + 1))
        _, returns = run.history("curve/return")
        return {
            "final_return": returns[-1],
            "auc": returns.mean(),
            "episodes": self.episodes,
            "replay": {"size": table.size, "sum_of_sizes": float(self.stored)},
        }
