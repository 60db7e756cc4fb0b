"""The experiment behind `tf_teach.teach`: plain training, on an environment given in any form."""

from __future__ import annotations

import contextlib
import copy
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import gin

from environments.from_pettingzoo import PettingZoo
from environments.interface import BatchedEnvironment
from environments.python_factory import Factory
from environments.spaces import BadEnvironmentError, brief
from tf_teach.agents.learner import LearnerBuilder
from tf_teach.agents.teammates import Teammate
from tf_teach.agents.trainer import Schedule
from tf_teach.agents.training import Training
from tf_teach.config import bindings, checks, loading, python_values
from tf_teach.errors import ConfigError
from tf_teach.runs import folder
from tf_teach.runs.dependencies import files
from tf_teach.runs.dependencies.walk import Walk


@gin.configurable
class Teach(Training):
    """Trains a team with the default learner for its action space."""

    budget = "steps"

    def __init__(
        self,
        environment: Any = gin.REQUIRED,
        steps: int = gin.REQUIRED,
        max_steps: int | None = None,
        arguments: Mapping[str, Any] | None = None,
        learner: LearnerBuilder | None = None,
        schedule: Schedule | None = None,
        teammates: Sequence[Teammate] | None = None,
    ) -> None:
        """
        Args:
            environment: A factory or class, 'module:factory', 'path/to/file.py:factory', a
                Gymnasium id, or a `BatchedEnvironment`.
            steps: The environment steps to learn from.
            max_steps: Truncates episodes. It is needed only if they don't end by themselves.
            arguments: Keyword arguments for the factory.
            learner: Replaces the one that the action space picks.
            schedule: How the team plays.
            teammates: One per agent; all novices if None.
        """
        steps = checks.as_count("Teach.steps", steps)
        task = _resolve(environment, max_steps, arguments)
        with contextlib.ExitStack() as on_error:
            on_error.callback(task.close)
            super().__init__(
                task, steps=steps, learner=learner, schedule=schedule, teammates=teammates
            )
            on_error.pop_all()
        loading.record_imports()

    @classmethod
    def configured_environment(cls, setting: Callable[[str], Any]) -> BatchedEnvironment:
        return _resolve(setting("environment"), setting("max_steps"), setting("arguments"))


def folder_name() -> str:
    """Names the task that gin now binds. What has no name, such as a lambda, gets a digest."""
    own = gin.get_bindings(Teach, resolve_references=False)
    settings = {"max_steps": own.get("max_steps")} if own.get("max_steps") else {}
    if isinstance(own.get("arguments"), dict):
        settings |= own["arguments"]
    for (_, selector), values in gin.config._CONFIG.items():
        kind = gin.config._REGISTRY[selector].wrapped
        if _is_batched_class(kind) and not issubclass(kind, PettingZoo):
            settings |= values
    parts = [str(own.get("environment")), *sorted(f"{k}={x!r}" for k, x in settings.items())]
    name = folder.safe_name(",".join(parts).replace(f"%{python_values.PREFIX}", "")).lstrip("._")
    if references := list(bindings.references([own.get("environment"), settings])):
        digests = Walk({"task": references}, lazy=False).digests()
        name += f"-{files.digest_of(sorted(digests.items()))[:8]}"
    return name


def _resolve(environment: Any, max_steps: Any, arguments: Any) -> BatchedEnvironment:
    if max_steps is not None:
        max_steps = checks.as_count("Teach.max_steps", max_steps)
    if not isinstance(arguments, Mapping | None):
        raise ConfigError(f"Teach.arguments must be a dict, not {brief(arguments)}.")
    if isinstance(environment, BatchedEnvironment):
        if arguments:
            raise ConfigError("Teach.arguments are for a factory, and this environment is built.")
        task = _left_open(environment) if loading.is_constant(environment) else environment
    elif isinstance(environment, str) or callable(environment):
        with _in_teachs_names():
            task = _made_by(environment, max_steps, arguments)
    else:
        raise ConfigError(
            f"The environment must be a function or class that makes one, or its name, not "
            f"{brief(environment)}. Training needs many copies: pass `make` or `lambda: make(...)` "
            "in place of `make(...)`, or a Gymnasium id."
        )
    if max_steps not in (None, task.spec.max_steps):
        task.close()
        raise ConfigError(
            f"{type(task).__name__} sets its own max_steps, {task.spec.max_steps}. Leave "
            "max_steps out, or change it in the environment."
        )
    return task


def _made_by(source: Any, max_steps: int | None, arguments: Any) -> BatchedEnvironment:
    factory = Factory.find(source, arguments)
    if _is_batched_class(factory.function):
        return factory.make()
    try:
        return PettingZoo(source, max_steps, arguments)
    except BadEnvironmentError:
        # Only calling a function shows what it returns, and an extra copy can disturb the others.
        with contextlib.suppress(Exception):
            if isinstance(made := factory.make(), BatchedEnvironment):
                return made
            made.close()
        raise


@contextlib.contextmanager
def _in_teachs_names() -> Iterator[None]:
    """The adapter's errors name its own parameters, which a user of `Teach` can't bind."""
    try:
        yield
    except (ValueError, BadEnvironmentError) as error:
        text = str(error).replace("PettingZoo.factory", "Teach.environment")
        text = text.replace("PettingZoo.max_steps", "Teach.max_steps")
        if text == str(error):
            raise
        raise ConfigError(text) from error


def _is_batched_class(code: Any) -> bool:
    return inspect.isclass(code) and issubclass(code, BatchedEnvironment)


def _left_open(environment: BatchedEnvironment) -> BatchedEnvironment:
    """A run closes its environment, but the caller may want to use theirs again."""
    borrowed = copy.copy(environment)
    vars(borrowed)["close"] = lambda: None
    return borrowed
