"""Carries a Python environment's exception out of the TensorFlow graph that called it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

_raised: list[Exception] = []


def remembered(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a function for `tf.numpy_function`, which keeps only the text of what it raises."""

    @functools.wraps(function)
    def wrapped(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            _raised.append(error)
            raise

    return wrapped


@contextlib.contextmanager
def restored() -> Iterator[None]:
    """Raises the original exception in place of TensorFlow's report of it."""
    _raised.clear()
    try:
        yield
    except tf.errors.OpError:
        if _raised:
            original = _raised.pop()
            raise original from original.__cause__
        raise
