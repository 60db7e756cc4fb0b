"""The experiment behind `tf_teach.teach`: a task, experts and teammates given in any form."""

from __future__ import annotations

import contextlib
import copy
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import gin

from environments.from_pettingzoo import PettingZoo
from environments.interface import BatchedEnvironment
from environments.python_factory import Factory
from environments.spaces import BadEnvironmentError, brief
from tf_teach.agents import figures
from tf_teach.agents.advice.controls import CONTROLS
from tf_teach.agents.advice.method import Method
from tf_teach.agents.advice.pictures import plot_shares
from tf_teach.agents.advice.teacher import ValueTeacher
from tf_teach.agents.advice.trainer import AdvisedTrainer
from tf_teach.agents.advice.training import AdvisedTraining
from tf_teach.agents.frozen import WithFrozenAgents, load_frozen
from tf_teach.agents.learner import LearnerBuilder
from tf_teach.agents.teammates import Teammate
from tf_teach.agents.trainer import Schedule
from tf_teach.config import bindings, checks, loading, python_values
from tf_teach.errors import ConfigError
from tf_teach.policies.export import ExportedTeam
from tf_teach.runs import folder
from tf_teach.runs.dependencies import files
from tf_teach.runs.dependencies.walk import Walk
from tf_teach.runs.experiment import Collection
from tf_teach.runs.run import Run


@gin.configurable
class Teach(AdvisedTraining):
    """Trains a team with its action space's default learner, and a teacher if it has experts."""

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
        experts: Any = None,
        frozen: Mapping[str, Any] | None = None,
        controls: Sequence[str] = (),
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
            experts: One, or a list. Each is a function of an observation and an agent's name;
                its name; or the path of a run, a SavedModel, an .onnx file or an .npz file.
            frozen: By agent, a policy that it keeps. Any kind of expert but an .npz file.
            controls: Other ways to use the experts, to run beside the teacher.
        """
        steps = checks.as_count("Teach.steps", steps)
        if not isinstance(experts, list | tuple):
            experts = [] if experts is None else [experts]
        methods = _control_methods(controls, bool(experts))
        task = _resolve(environment, max_steps, arguments)
        with contextlib.ExitStack() as on_error:
            on_error.callback(task.close)
            alike: dict[str, Any] = {"steps": steps, "learner": learner, "schedule": schedule}
            alike |= {"teammates": teammates, "frozen": load_frozen(frozen or {}, task)}
            super().__init__(task, experts, ValueTeacher() if experts else None, **alike)
            self._controls = {
                name: AdvisedTraining(task, self.experts, method, control=name, **alike)
                for name, method in methods.items()
            }
            on_error.pop_all()
        loading.record_imports()

    @classmethod
    def configured_environment(cls, setting: Callable[[str], Any]) -> BatchedEnvironment:
        task = _resolve(setting("environment"), setting("max_steps"), setting("arguments"))
        with contextlib.ExitStack() as on_error:
            on_error.callback(task.close)
            frozen = load_frozen(setting("frozen") or {}, task)
            on_error.pop_all()
        absent = {i: x for i, x in frozen.items() if not isinstance(x, ExportedTeam)}
        return WithFrozenAgents(task, absent) if absent else task

    def tables(self) -> dict[str, int]:
        others = (control.tables().items() for control in self._controls.values())
        return super().tables() | dict(itertools.chain(*others))

    def collection(self) -> Collection | None:
        return None if self.experts else super().collection()

    def run(self, run: Run) -> dict[str, Any]:
        alone = self.meet_experts(run)
        for arm in (self, *self._controls.values()):
            arm.train_with(run, alone)
        self.export(run)
        if isinstance(self.trainer, AdvisedTrainer) and isinstance(self.method, ValueTeacher):
            self.method.export(run.root_dir / "export/advisor")
            shares = {x.name: run.history(self.trainer.share_tag(x)) for x in self.experts}
            plot_shares(run.root_dir / "advice.png", shares, self.trainer.by_step.numpy())
        curves = {name: run.history(x.trainer.curve_tag) for name, x in self._controls.items()}
        self.plot(run, curves, {f"{name} alone": x.mean_return for name, x in alone.items()})
        summary = self.results(run, *alone.values())
        for name, control in self._controls.items():
            results = control.results(run)
            summary[name] = {key: results[key] for key in ("final_return", "team_return", "auc")}
        return summary | {f"expert_{name}": figures.returns_of(x) for name, x in alone.items()}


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
    settings |= {name: own[name] for name in ("experts", "frozen", "controls") if own.get(name)}
    parts = [str(own.get("environment")), *sorted(f"{k}={x!r}" for k, x in settings.items())]
    name = folder.safe_name(",".join(parts).replace(f"%{python_values.PREFIX}", "")).lstrip("._")
    if references := list(bindings.references([own.get("environment"), settings])):
        digests = Walk({"task": references}, lazy=False).digests()
        name += f"-{files.digest_of(sorted(digests.items()))[:8]}"
    return name


def _control_methods(names: Any, has_experts: bool) -> dict[str, Method | None]:
    names = [names] if isinstance(names, str) else names or ()
    checks.instance("Teach", Sequence, controls=names)
    for name in names:
        checks.one_of("Teach", tuple(CONTROLS), controls=name)
    if names and not has_experts:
        raise ConfigError("controls are other ways to use experts, and none was given.")
    return {name: kind and kind() for name, kind in CONTROLS.items() if name in names}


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
