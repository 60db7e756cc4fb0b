"""The two other processes of a run on several hosts: the replay server and a collector."""

from __future__ import annotations

import contextlib
import itertools
import secrets
import tempfile
import threading
from pathlib import Path

from tf_teach.cluster import replay_connection
from tf_teach.replay.shared_server import SharedServer
from tf_teach.runs import atomic, checkpoints, folder, lifecycle, training
from tf_teach.runs.experiment import Iteration
from tf_teach.runs.job import Job
from tf_teach.runs.run import Run
from tf_teach.terminal import progress, quiet, signals


def serve(job: Job, root_dir: Path, port: int, listen_everywhere: bool) -> None:
    """Serves the job that was just built until a signal, from its last checkpoint if it has one."""
    assert job.experiment
    identity, stop = job.identity, threading.Event()
    with contextlib.closing(job.experiment):
        tables = replay_connection.tables(job.experiment, identity.digest)
    with contextlib.ExitStack() as stack:
        stack.enter_context(training.write_errors(root_dir))
        stack.enter_context(folder.locked(root_dir))
        lifecycle.claim(root_dir, identity.for_replay_server())
        stack.enter_context(quiet.native_logs_to(root_dir / "libraries.log"))
        stack.enter_context(signals.stopping_on_signals(stop))
        # On the checkpoints' file system, so that moving one there copies nothing.
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix=atomic.SCRATCH_PREFIX, dir=root_dir)
        )
        last = checkpoints.load_latest(root_dir / "checkpoints") or checkpoints.Checkpoint()
        shared = SharedServer(tables, Path(scratch), last.replay, port, listen_everywhere)
        stack.callback(shared.close)
        reach = "anyone who can reach it" if listen_everywhere else "this machine alone"
        progress.say(f"Serving {shared.size} items on port {shared.port}, to {reach}.")
        stopping = False
        while not stopping:
            stopping = stop.wait(max(job.checkpoint_seconds, 1))
            checkpoints.save(root_dir / "checkpoints", checkpoints.Checkpoint(), shared.save)


def collect(job: Job, address: str, deadline_seconds: float) -> int:
    """Collects until the learner needs no more, and returns its iterations. It keeps no state."""
    assert job.experiment and job.replay
    digest = job.identity.digest
    with contextlib.ExitStack() as stack:
        stack.callback(job.experiment.close)
        stack.enter_context(training.environment_errors())
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tf_teach-collect-")))
        stack.enter_context(quiet.native_logs_to(root / "libraries.log"))
        shared = replay_connection.ReplayConnection(
            address, job.experiment, digest, deadline_seconds
        )
        stack.callback(shared.close)
        shared.client.converts = False  # The learner does.
        # A seed of its own, so that no two collectors play the same episodes.
        seed, tables = secrets.randbits(62), job.experiment.tables()
        run = stack.enter_context(Run(root, seed, job.replay, tables, connection=shared))
        progress.say("Collecting whenever the learner asks.")
        for number in itertools.count():
            step, steps = shared.wait_for_work()
            if step == steps:
                break
            shared.report(shared.collection.collect(run, Iteration(number, step, steps)))
    return number
