"""Makes runs.tar.xz. Run it with the Python of a checkout of version 0.1.0 (commit 08641e9)."""

import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow as tf
from runs import ARCHIVE, EVALUATION, RUNS, SWEEP

import tf_teach
from tf_teach.runs.run import Run

BATCH, FREE_SIZE = 32, 3


def train(name):
    """Trains without a break, and copies the folder as Ctrl-C would leave it at each stop."""
    stops = dict(RUNS[name].stops)

    def copy_at_stops(run):
        for folder, (stage, steps) in list(stops.items()):
            if run._state.stages.get(stage) == steps:
                run.checkpoint()
                shutil.copytree(run.root_dir, Path(name, folder))
                del stops[folder]

    with mock.patch.object(Run, "stop_if_asked", copy_at_stops):
        tf_teach.train(*RUNS[name].gin_files, root_dir=Path(name, "finished"))
    assert not stops, stops


def sweep():
    vary = {"student/Td3.imitation": [0.0, 100.0]}
    outcome = tf_teach.sweep(["hmat_one_box.gin", *SWEEP], vary=vary, seeds=[0], root_dir="runs/s")
    assert not outcome.failed, outcome


def random_input(key, spec, generator):
    shape = [size or (FREE_SIZE if axis else BATCH) for axis, size in enumerate(spec.shape)]
    if spec.dtype == tf.bool:
        return np.ones(shape, bool)
    if key == "decisions":
        return generator.dirichlet(np.ones(shape[-1]), shape[:-1]).astype(np.float32)
    return generator.uniform(-1, 1, shape).astype(np.float32) * (key != "state")


def record(name):
    """Saves what each signature of each export gives for seeded inputs, and `evaluate`'s scores."""
    arrays, generator = {}, np.random.default_rng(0)
    for export in sorted(Path(name, "finished").glob("export/*")):
        model = tf.saved_model.load(str(export / "1"))
        for signature, function in model.signatures.items():
            specs = sorted(function.structured_input_signature[1].items())
            inputs = {key: random_input(key, spec, generator) for key, spec in specs}
            outputs = function(**{key: tf.constant(x) for key, x in inputs.items()})
            for side, tensors in {"inputs": inputs, "outputs": outputs}.items():
                prefix = f"{export.name}/{signature}/{side}"
                arrays |= {f"{prefix}/{key}": np.asarray(x) for key, x in tensors.items()}
    if arrays:
        np.savez(Path(name, "signatures.npz"), **arrays)
        scores = tf_teach.evaluate(Path(name, "finished"), **EVALUATION)
        Path(name, "evaluation.json").write_text(json.dumps(scores))


def trim(member):
    """Leaves out pictures, events, logs, locks and all but the newest checkpoint."""
    path = Path(member.name)
    older = path.parent.name == "checkpoints" and path != max(path.parent.iterdir())
    if older or path.suffix in (".png", ".gif", ".log") or path.name in ("tensorboard", ".lock"):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in RUNS:
            os.environ["TF_TEACH_CACHE"] = str(Path(scratch, "cache", name))
            train(name)
            record(name)
        sweep()
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            for name in [*RUNS, "runs"]:
                archive.add(name, filter=trim)
