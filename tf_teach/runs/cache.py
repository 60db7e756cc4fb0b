"""Pre-trained weights, shared between runs and found by everything that produced them."""

from __future__ import annotations

import functools
import json
import os
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from tf_teach.config import origins
from tf_teach.runs.atomic import atomically
from tf_teach.runs.dependencies import files, imports
from tf_teach.runs.dependencies.walk import Walk

FORMAT_VERSION = 2


def default_directory() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("TF_TEACH_CACHE") or home / "tf_teach")


def entry(directory: Path, settings: Any) -> Path:
    """The file for weights trained with `settings`, any nest of values, functions and objects.

    An object counts as its class and its attributes, or its `cache_key` if it has one.
    """
    walk = Walk({"settings": settings}, strict=True)
    code = imports.behind(walk.modules | walk.named_modules, walk.named_modules)
    parts = walk.digests() | {name: files.digest(x) for name, x in (code | walk.paths).items()}
    # The working folder, and where the code lies, decide which files the user's code opens.
    places = [str(Path.cwd()), *sorted(map(str, walk.homes))] if walk.homes else []
    key = files.digest_of(sorted(parts.items()), places, _installation())
    return directory / f"v{FORMAT_VERSION}" / f"{key}.npz"


def load(path: Path) -> list[np.ndarray] | None:
    """The cached weights; None if they are missing or damaged, or their data files have changed."""
    try:
        with np.load(path) as stored:
            inputs = json.loads(str(stored["inputs"]))
            weights = [stored[f"arr_{i}"] for i in range(len(stored) - 1)]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
    if any(files.digest(Path(name)) != content for name, content in inputs.items()):
        return None
    files.watched().read.update(inputs)  # The run that takes the weights depends on those too.
    return weights


def store(path: Path, weights: list[np.ndarray]) -> None:
    with atomically(path) as draft:
        np.savez(draft, *weights, inputs=json.dumps(files.watched().inputs()))


@functools.cache
def _installation() -> str:
    """Changes with tf_teach's own code, and with the version of any installed package."""
    folders = [Path(x) for x in sys.path if origins.of_file(x) is origins.Origin.LIBRARY]
    packages = sorted(x.name for folder in folders for x in folder.glob("*.dist-info"))
    return files.digest_of(packages, [files.digest(x) for x in origins.OUR_PACKAGES])
