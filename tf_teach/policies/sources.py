"""From what a user names as an expert or a frozen teammate to a policy in the task's own units."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from environments import python_factory
from environments.interface import BatchedEnvironment
from environments.spaces import brief
from tf_teach.errors import ConfigError
from tf_teach.policies import saved_model
from tf_teach.policies.export import ExportedTeam
from tf_teach.policies.models import OnnxPolicy, SavedModelPolicy
from tf_teach.policies.outside import FunctionPolicy
from tf_teach.policies.policy import Policy
from tf_teach.runs.folder import safe_name


def name_of(source: Any) -> str:
    """A short name, for tables and plots."""
    if isinstance(source, functools.partial):
        return name_of(source.func)
    if not isinstance(source, str | os.PathLike):
        return safe_name(getattr(source, "__name__", type(source).__name__).strip("<>"))
    path = Path(source)
    return safe_name(path.name.rpartition(":")[2] if _names_code(source) else path.stem or "run")


def load(source: Any, task: BatchedEnvironment, role: str, agents: Sequence[int]) -> Policy:
    """`role` is "expert" or "frozen teammate". The policy need act only for the `agents`."""
    name = f"The {role} '{name_of(source)}'"
    if _names_code(source):
        try:
            source = python_factory.resolve(source, f"The {role}")
        except ValueError as error:
            raise ConfigError(str(error)) from error
    if callable(source):
        return FunctionPolicy(source, task, name, agents)
    if not isinstance(source, str | os.PathLike):
        raise ConfigError(f"The {role} {brief(source)} must be a function, its name, or a path.")
    path = Path(source).expanduser()
    if not path.exists():
        raise ConfigError(f"{name} was not found: there is no {path.absolute()}.")
    if path.suffix.lower() == ".onnx":
        return OnnxPolicy(path, task, name, agents)
    if path.is_file():
        raise ConfigError(
            f"{name} is not a run folder, a SavedModel's folder or an .onnx file. Wrap it in a "
            "function instead."
        )
    if (path / "settings.json").exists() and not (path := path / "export/team").exists():
        raise ConfigError(f"{name} is a run that has not exported a team yet.")
    model = saved_model.load_any(path)
    if hasattr(model, "format_version"):
        return ExportedTeam(path, task.spec, model)
    return SavedModelPolicy(model, task, name, agents)


def _names_code(source: Any) -> bool:
    """As 'module:function' and 'path/to/file.py:function' do."""
    return isinstance(source, str) and ":" in source and not Path(source).expanduser().exists()
