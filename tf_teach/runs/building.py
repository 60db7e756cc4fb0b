"""From a gin config to the objects that it describes."""

from __future__ import annotations

import contextlib
import copy
import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import gin
from absl import flags

from environments import python_factory
from environments.interface import BatchedEnvironment
from tf_teach.compute import devices, replicas
from tf_teach.config import bindings, checks, effects, loading, migration, origins
from tf_teach.config.bindings import Binding
from tf_teach.config.messages import one_line_errors
from tf_teach.errors import ConfigError
from tf_teach.replay.interface import Replay
from tf_teach.runs import lifecycle
from tf_teach.runs.dependencies import files, reach
from tf_teach.runs.experiment import Experiment
from tf_teach.runs.identity import Identity
from tf_teach.runs.job import Job, default_replay
from tf_teach.runs.record import Record

_NO_EXPERIMENT = "No gin file sets train.experiment. An overlay needs a config before it."


def build(
    gin_files: Sequence[str | Path],
    gin_params: Sequence[str],
    seed: int | None,
    tpu: str | None = None,
    folder_for: Callable[[int], Path] | None = None,
    inherited: Sequence[Binding] = (),
) -> Job:
    """Loads a config and builds all that it describes, without training.

    Args:
        gin_files: A config and its overlays.
        gin_params: Bindings that apply after them.
        seed: Overrides `train.seed`.
        tpu: The name of a TPU for the learners.
        folder_for: Gives the run folder for a seed. If a run is stored there, the shipped files and
            defaults are those that it began with.
        inherited: Bindings that apply before the files.
    """
    devices.prepare()
    opened = files.watch()
    params = [*gin_params, *([] if seed is None else [f"train.seed = {seed}"])]
    config = _load(gin_files, params, inherited)
    if folder_for and lifecycle.holds_a_run(root := folder_for(_seed())):
        config = _load(gin_files, params, inherited, Record.read(root).shipped)
    with replicas.learners_on(devices.strategy(tpu)), one_line_errors():
        job = Job()
    if job.experiment is None:
        raise ConfigError(_NO_EXPERIMENT)
    checks.instance("train", Experiment, experiment=job.experiment)
    with contextlib.ExitStack() as on_error:
        on_error.callback(job.experiment.close)
        job.replay = job.replay or default_replay()
        checks.instance("train", Replay, replay=job.replay)
        checks.whole("train", seed=job.seed)
        checks.non_negative("train", checkpoint_seconds=job.checkpoint_seconds)
        job.identity = Identity.after_building(config, job.experiment, opened)
        on_error.pop_all()
    return job


def build_environment(
    gin_files: Sequence[str | Path], gin_params: Sequence[str], inherited: Sequence[Binding] = ()
) -> BatchedEnvironment:
    """Loads a config, and builds its experiment's environment and nothing else."""
    devices.prepare()
    config = _load(gin_files, gin_params, inherited)
    if not (experiment := gin.get_bindings(Job, resolve_references=False).get("experiment")):
        raise ConfigError(_NO_EXPERIMENT)
    owner = experiment.configurable.wrapper
    # `train.experiment` may name a function that returns an experiment.
    make = getattr(owner, "configured_environment", Experiment.configured_environment)
    with gin.config_scope(experiment.scopes), one_line_errors():
        environment = make(lambda name: _bound(name, None, owner))
    checks.instance(experiment.configurable.name, BatchedEnvironment, environment=environment)
    with contextlib.ExitStack() as on_error:
        on_error.callback(environment.close)
        operative, later, _, walk = reach.of_config()
        effects.check(_excusing_training(config.bindings), operative, later, walk.words)
        on_error.pop_all()
    return environment


def _load(
    gin_files: Sequence[str | Path],
    gin_params: Sequence[str],
    inherited: Sequence[Binding],
    shipped: migration.Shipped | None = None,
) -> loading.Config:
    """The modules that a gin file imports may read argparse or absl flags, as scripts do."""
    with (
        python_factory.own_flags(),
        mock.patch.dict(vars(flags.FLAGS), {"__flags_parsed": True}),
    ):
        config = loading.load(gin_files, gin_params, shipped, inherited)
    definers = (sys.modules.get(name, flags) for name in flags.FLAGS.flags_by_module_dict())
    users = any(origins.of_namespace(vars(x)) is origins.Origin.USER for x in definers)
    if users and not flags.FLAGS.is_parsed():  # No `app.run` came first, as in a notebook.
        with contextlib.suppress(flags.Error):
            flags.FLAGS(sys.argv, known_only=True)
        flags.FLAGS.mark_as_parsed()
    return config


def _excusing_training(config: Sequence[Binding]) -> list[Binding]:
    """The files, and perhaps the params, that name an environment also say how to train on it."""
    referred = {x.config_key for binding in config for x in bindings.references(binding.value)}

    def is_for_environment(binding: Binding) -> bool:
        code = gin.config._REGISTRY[binding.selector].wrapped
        if binding.selector == bindings.MACRO:
            return binding[:2] not in referred
        return issubclass(code, BatchedEnvironment) if inspect.isclass(code) else True

    return [
        x if x.source == "--gin_param" and is_for_environment(x) else x._replace(where="")
        for x in config
    ]


def _seed() -> int:
    with one_line_errors():
        return _bound("seed", 0, Job)


def _bound(parameter: str, default: Any, owner: Any) -> Any:
    value = gin.get_bindings(owner, resolve_references=False).get(parameter, default)
    return copy.deepcopy(value)  # A gin reference is evaluated when it is copied.
