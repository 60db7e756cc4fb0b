"""Bazel doesn't check a Python import against `deps`, so this does."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parent.parent
OURS = ("tf_teach", "environments", "gin_configs", "launchers", "benchmarks")


def layers():
    """Each library of tf_teach/BUILD, as its files and its deps."""
    package, found = ROOT / "tf_teach", {}

    def py_library(name, srcs, deps=(), data=()):
        found[f":{name}"] = {package / src for src in srcs}, deps

    def glob(patterns, exclude=()):
        matches = (path.relative_to(package) for x in patterns for path in package.glob(x))
        return [str(path) for path in matches if str(path) not in exclude]

    ignored = dict.fromkeys(("package", "exports_files"), lambda *_, **__: None)
    exec((package / "BUILD").read_text(), {"py_library": py_library, "glob": glob, **ignored})
    for name in ("environments", "gin_configs"):
        found[f"//{name}"] = set((ROOT / name).glob("*.py")), ()
    return found


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if parts[0] in OURS:
                    files = [
                        ROOT.joinpath(*x).with_suffix(".py") for x in (parts, parts[:-1] or parts)
                    ]
                    yield next((x for x in files if x.exists()), ROOT / parts[0] / "__init__.py")


def test_every_import_goes_down_the_layers_that_bazel_states():
    stated = layers()

    def reachable(name):
        files, deps = stated[name]
        return files.union(*map(reachable, deps))

    assert set((ROOT / "tf_teach").rglob("*.py")) <= reachable(":tf_teach")
    assert not reachable(":hmat") & stated[":lala"][0]
    for name, (files, _) in stated.items():
        allowed = reachable(name)
        for path in files:
            assert set(imported_by(path)) <= allowed, path


def test_no_imports_run_in_a_circle():
    files = [path for name in OURS for path in (ROOT / name).rglob("*.py")]
    imports = {path: set(imported_by(path)) for path in files}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) >= len(files)


def test_the_methods_import_no_concrete_learner():
    concrete = {
        path for name in ("td3", "dqn") for path in ROOT.glob(f"tf_teach/agents/{name}/*.py")
    }
    methods = [path for name in ("hmat", "lala") for path in ROOT.glob(f"tf_teach/{name}/*.py")]
    assert concrete and methods
    for path in methods:
        assert not concrete & set(imported_by(path)), path
