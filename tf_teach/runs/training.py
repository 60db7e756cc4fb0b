"""From a gin config to a finished run folder."""

from __future__ import annotations

import contextlib
import copy
import hashlib
import importlib.metadata
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gin
import tensorflow as tf

from environments import python_faults
from environments.interface import BatchedEnvironment
from environments.spaces import BadEnvironmentError
from tf_teach.compute import devices, replicas
from tf_teach.config import checks, loading
from tf_teach.errors import ConfigError, RunFolderError, UserError
from tf_teach.replay.interface import Replay
from tf_teach.replay.reverb_replay import ReverbReplay
from tf_teach.runs import folder
from tf_teach.runs.atomic import write_json
from tf_teach.runs.collection import RemoteCollectors
from tf_teach.runs.experiment import Experiment
from tf_teach.runs.job import Job
from tf_teach.runs.run import Run
from tf_teach.terminal import progress, quiet

_PACKAGES = ("tf-teach", "tensorflow", "tf-agents", "dm-reverb", "tensorflow-gnn", "gin-config")
_HARMLESS_TO_CHANGE = (
    "train.checkpoint_seconds",
    "ReverbReplay.deadline_seconds",
    "PettingZoo.processes",
)


def build(
    gin_files: Sequence[str | Path],
    gin_params: Sequence[str],
    seed: int | None,
    tpu: str | None = None,
) -> Job:
    """Loads a config and builds all that it describes, without training."""
    devices.prepare()
    loading.load(gin_files, [*gin_params, *([] if seed is None else [f"train.seed = {seed}"])])
    with replicas.learners_on(devices.strategy(tpu)), loading.one_line_errors():
        job = Job()
    if job.experiment is None:
        raise ConfigError("No gin file sets train.experiment. An overlay needs a config before it.")
    job.replay = job.replay or ReverbReplay()
    checks.instance("train", Experiment, experiment=job.experiment)
    checks.instance("train", Replay, replay=job.replay)
    checks.whole("train", seed=job.seed)
    checks.non_negative("train", checkpoint_seconds=job.checkpoint_seconds)
    return job


def configured_environment() -> BatchedEnvironment:
    """Builds the environment of the loaded config's experiment, and nothing else of it."""
    with loading.one_line_errors():
        experiment = gin.query_parameter("train.experiment").scoped_selector
        # A gin reference is evaluated when it is copied.
        return copy.deepcopy(gin.query_parameter(f"{experiment}.environment"))


class Identity(NamedTuple):
    """What makes a run the run it is: its operative config, and the settings that matter."""

    text: str
    settings: dict[str, str]
    budget: str

    @classmethod
    def of(cls, job: Job) -> Identity:
        """For the job that was just built."""
        assert job.experiment
        text, settings = loading.operative()
        settings = {key: x for key, x in settings.items() if key not in _HARMLESS_TO_CHANGE}
        return cls(text, settings, f"{type(job.experiment).__name__}.{job.experiment.budget}")

    @property
    def digest(self) -> str:
        """Alike on every host, and for every budget."""
        fixed = sorted(item for item in self.settings.items() if item[0] != self.budget)
        return hashlib.sha256(repr(fixed).encode()).hexdigest()[:16]


def execute(
    job: Job, root_dir: Path, connect: Callable[[Experiment, str], RemoteCollectors] | None = None
) -> dict[str, Any]:
    """Starts, resumes or extends the job that was just built, and returns its summary.

    `connect` takes the experiment and its digest, and reaches the collectors that play for it.
    """
    assert job.experiment and job.replay
    identity = Identity.of(job)
    with contextlib.ExitStack() as stack:
        stack.callback(job.experiment.close)
        stack.enter_context(write_errors(root_dir))
        stack.enter_context(environment_errors())
        stack.enter_context(folder.locked(root_dir))
        if finished := folder.claim(root_dir, *identity):
            progress.say(f"{root_dir} already holds this run, finished.")
            return finished
        stack.enter_context(quiet.native_logs_to(root_dir / "libraries.log"))
        link = None
        if connect:
            link = connect(job.experiment, identity.digest)
            stack.callback(link.close)
        tables, seconds = job.experiment.tables(), job.checkpoint_seconds
        run = stack.enter_context(
            Run(root_dir, job.seed, job.replay, tables, identity.text, seconds, link=link)
        )
        stack.enter_context(stopping_on_signals(run.stop))
        if link:
            link.client.while_waiting = run.stop_if_asked
        results = job.experiment.run(run)
        run.checkpoint()
        version = {"format_version": folder.FORMAT_VERSION}
        write_json(root_dir / "curves.json", {**version, "curves": run.curves()})
        about = {
            "seed": job.seed,
            "wall_seconds": round(run.wall_seconds, 1),
            "versions": {name: importlib.metadata.version(name) for name in _PACKAGES},
        }
        write_json(root_dir / "summary.json", version | about | results)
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
        raise RunFolderError(
            f"Can't go on in {root_dir}: {error}. Its checkpoints are kept, so the same command "
            "continues once that is put right."
        ) from error


@contextlib.contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C and SIGTERM set `stop`. Python delivers signals to the main thread only."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield
