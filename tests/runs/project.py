"""A user's project in a scratch folder, with a method that takes milliseconds."""

import sys
import textwrap
from pathlib import Path

import tf_teach

METHOD = """
import os, signal
import gin
from tf_teach.runs.experiment import Experiment
import tensorflow as tf

@gin.configurable
class Adding(Experiment):
    def __init__(self, episodes=4, reward=None):
        self.episodes, self.reward = episodes, reward or (lambda: 1.0)

    def tables(self):
        return {}

    def run(self, run):
        total, expert = tf.Variable(0.0), tf.Variable(0.0)
        run.pretrain("expert", self.reward, [expert], lambda: expert.assign(self.reward()))
        run.track("total", [total])
        for step in run.steps("adding", self.episodes):
            total.assign_add(self.reward() / self.episodes)  # Like a schedule, it uses the budget.
            run.log("curve/return", step, total)
            if (run.root_dir.parent / f"stop-at-{step}").exists():
                os.kill(os.getpid(), signal.SIGINT)
        exports = run.root_dir / "export/team"
        version = max([0, *(int(x.name) for x in exports.glob("*"))]) + 1
        (exports / str(version)).mkdir(parents=True)
        return {"final_return": float(total), "expert": float(expert)}
"""


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.write("adding.py", METHOD)
        self.configure("")

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))

    def configure(self, text):
        head = "include 'reproducible.gin'\nimport adding\ntrain.experiment = @Adding()\n"
        self.write("main.gin", head + textwrap.dedent(text))

    def restart(self):
        """Forgets the project's modules, as a new process would."""
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(f"{self.folder}/"):
                del sys.modules[name]

    def train(self, *params, name="run", files=("main.gin",)):
        files = [self.folder / x if (self.folder / x).exists() else x for x in files]
        root = self.folder / "runs" / name
        return tf_teach.train(*files, gin_params=params, root_dir=root).summary

    def interrupt(self, step, *params, **options):
        self.write(f"runs/stop-at-{step}", "")
        try:
            self.train(*params, **options)
        except tf_teach.errors.InterruptedRunError:
            (self.folder / f"runs/stop-at-{step}").unlink()
        else:
            raise AssertionError("The run was not interrupted.")
