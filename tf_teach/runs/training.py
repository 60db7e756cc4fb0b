"""From a built job to a finished run folder."""

from __future__ import annotations

import contextlib
import importlib.metadata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from environments import python_faults
from environments.spaces import BadEnvironmentError
from tf_teach.config import messages
from tf_teach.errors import RunFolderError, UserError
from tf_teach.runs import folder, lifecycle
from tf_teach.runs.building import build
from tf_teach.runs.collection import RemoteCollectors
from tf_teach.runs.experiment import Experiment
from tf_teach.runs.job import Job
from tf_teach.runs.run import Run
from tf_teach.stack import HAS_REVERB
from tf_teach.terminal import progress, quiet
from tf_teach.terminal.signals import stopping_on_signals

__all__ = ["build", "environment_errors", "execute", "write_errors"]

_PACKAGES: tuple[str, ...] = ("tf-teach", "tensorflow", "tf-agents", "tensorflow-gnn", "gin-config")
_PACKAGES += ("dm-reverb",) if HAS_REVERB else ()


def execute(
    job: Job, root_dir: Path, connect: Callable[[Experiment, str], RemoteCollectors] | None = None
) -> dict[str, Any]:
    """Starts, resumes or extends the job that was just built, and returns its summary.

    `connect` takes the experiment and its digest, and reaches the collectors that play for it.
    """
    assert job.experiment and job.replay
    identity = job.identity
    with contextlib.ExitStack() as stack:
        stack.callback(job.experiment.close)
        stack.enter_context(write_errors(root_dir))
        stack.enter_context(environment_errors())
        stack.enter_context(folder.locked(root_dir))
        finished = lifecycle.claim(root_dir, identity)
        if changed := identity.shipped.changed_files():
            progress.say(f"{root_dir} keeps its settings from before {', '.join(changed)} changed.")
        if finished:
            progress.say(f"{root_dir} already holds this run, finished.")
            return finished
        stack.callback(identity.fingerprint.save, root_dir, after_training=True)
        stack.enter_context(quiet.native_logs_to(root_dir / "libraries.log"))
        connection = None
        if connect:
            connection = connect(job.experiment, identity.digest)
            stack.callback(connection.close)
        tables, seconds = job.experiment.tables(), job.checkpoint_seconds
        run = stack.enter_context(
            Run(
                root_dir,
                job.seed,
                job.replay,
                tables,
                identity.text,
                seconds,
                connection=connection,
            )
        )
        stack.enter_context(stopping_on_signals(run.stop))
        if connection:
            connection.client.while_waiting = run.stop_if_asked
        results = job.experiment.run(run)
        run.checkpoint()
        about = {
            "seed": job.seed,
            "wall_seconds": round(run.wall_seconds, 1),
            "versions": {name: importlib.metadata.version(name) for name in _PACKAGES},
        }
        lifecycle.finish(root_dir, identity, run.curves(), about | results)
    return folder.read_json(root_dir / "summary.json")


@contextlib.contextmanager
def environment_errors() -> Iterator[None]:
    """An environment that breaks its contract is the user's to fix; its own crashes show whole."""
    try:
        with python_faults.restored():
            yield
    except BadEnvironmentError as error:
        raise UserError(str(error)) from error


@contextlib.contextmanager
def write_errors(root_dir: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, tf.errors.ResourceExhaustedError) as error:
        place = messages.users_line(error)
        cause = f"{error}, at {place}" if place else error
        raise RunFolderError(
            f"Can't go on in {root_dir}: {cause}. Its checkpoints are kept, so the same command "
            "continues once that is put right."
        ) from error
