import sys

import gin
import pytest

from tests.runs.project import Project


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Its modules and configurables are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TF_TEACH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # An edit may keep its size and second.
    before = {selector for selector, _ in gin.config._REGISTRY.items()}
    made = Project(tmp_path / "project")
    yield made
    made.folder = tmp_path
    made.restart()
    gin.clear_config(clear_constants=True)
    for selector, _ in list(gin.config._REGISTRY.items()):
        if selector not in before and not selector.startswith(("tf_", "environments.")):
            gin.config._REGISTRY.pop(selector)
