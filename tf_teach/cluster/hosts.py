"""The two other processes of a run on several hosts: the replay server and a collector."""

from __future__ import annotations

import contextlib
import itertools
import secrets
import shutil
import tempfile
import threading
from pathlib import Path

from tf_teach.cluster import link
from tf_teach.replay import server
from tf_teach.replay.client import ReverbClient
from tf_teach.runs import checkpoints, folder, training
from tf_teach.runs.experiment import Turn
from tf_teach.runs.job import Job
from tf_teach.runs.run import Run
from tf_teach.terminal import progress, quiet

_CHECKPOINT_DEADLINE_SECONDS = 600


def serve(job: Job, root_dir: Path, port: int, listen_everywhere: bool) -> None:
    """Serves the job that was just built until a signal, from its last checkpoint if it has one."""
    assert job.experiment
    identity, stop = training.Identity.of(job), threading.Event()
    with contextlib.closing(job.experiment):
        tables = link.tables(job.experiment, identity.digest)
    with contextlib.ExitStack() as stack:
        stack.enter_context(training.write_errors(root_dir))
        stack.enter_context(folder.locked(root_dir))
        # The extra setting keeps a server and a learner out of each other's folders.
        settings = identity.settings | {"launcher": "launchers.replay"}
        folder.claim(root_dir, identity.text, settings, identity.budget)
        stack.enter_context(quiet.native_logs_to(root_dir / "libraries.log"))
        stack.enter_context(training.stopping_on_signals(stop))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tf_teach-reverb-")))
        last = checkpoints.load_latest(root_dir / "checkpoints") or checkpoints.Checkpoint()
        running = server.start(tables, scratch, last.replay, port, listen_everywhere)
        stack.callback(running.stop)
        client = ReverbClient(f"{server.LOOPBACK}:{running.port}", _CHECKPOINT_DEADLINE_SECONDS)
        stack.callback(client.close)
        reach = "anyone who can reach it" if listen_everywhere else "this machine alone"
        items = client.size(tables[0].name)
        progress.say(f"Serving {items} items on port {running.port}, to {reach}.")
        stopping = False
        while not stopping:
            stopping = stop.wait(max(job.checkpoint_seconds, 1))
            checkpoints.save(
                root_dir / "checkpoints",
                checkpoints.Checkpoint(),
                lambda directory: shutil.move(client.checkpoint(), directory),
            )


def collect(job: Job, address: str, deadline_seconds: float) -> int:
    """Takes turns until the learner needs no more, and returns how many. It keeps no state."""
    assert job.experiment and job.replay
    digest = training.Identity.of(job).digest
    with contextlib.ExitStack() as stack:
        stack.callback(job.experiment.close)
        stack.enter_context(training.environment_errors())
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tf_teach-collect-")))
        stack.enter_context(quiet.native_logs_to(root / "libraries.log"))
        shared = link.Link(address, job.experiment, digest, deadline_seconds)
        stack.callback(shared.close)
        # A seed of its own, so that no two collectors play the same episodes.
        seed, tables = secrets.randbits(62), job.experiment.tables()
        run = stack.enter_context(Run(root, seed, job.replay, tables, link=shared))
        progress.say("Collecting whenever the learner asks.")
        for number in itertools.count():
            step, steps = shared.wait_for_work()
            if step == steps:
                break
            shared.report(shared.collection.collect(run, Turn(number, step, steps)))
    return number
