"""SavedModels in TensorFlow Serving's versioned layout."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_teach.errors import ConfigError
from tf_teach.runs.atomic import atomically

FORMAT_VERSION = 1


def export(module: tf.Module, signatures: Mapping[str, Any], directory: Path) -> Path:
    """Saves the next version, `directory/1` at first, atomically, and returns its path.

    Args:
        module: Holds every variable that the signatures read, and as little else as possible.
        signatures: `tf.function`s with input signatures, from named tensors to a dict of them.
        directory: Such as `run.root_dir / "export" / "team"`.
    """
    versions = [int(path.name) for path in directory.glob("[0-9]*")]
    target = directory / str(max(versions, default=0) + 1)
    module.format_version = tf.Variable(FORMAT_VERSION, trainable=False)
    with atomically(target) as draft:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(draft), dict(signatures), options)
    return target


def load(path: Path, needs: str, model: Any = None) -> Any:
    """Opens an export that has the signature `needs`, or checks that an open `model` is one."""
    model = load_any(path) if model is None else model
    if needs not in model.signatures or not hasattr(model, "format_version"):
        raise ConfigError(f"{path} is not a tf_teach export with a '{needs}' signature.")
    if (version := int(model.format_version)) != FORMAT_VERSION:
        raise ConfigError(f"{path} has export format {version}; upgrade tf_teach to read it.")
    return model


def load_any(path: Path) -> Any:
    """Opens a SavedModel, or the newest one in a folder of versions."""
    path = path.expanduser()
    versions = [child for child in path.glob("[0-9]*") if child.name.isdigit()]
    path = max(versions, key=lambda child: int(child.name), default=path)
    try:
        # TensorFlow reads [, * and ? in a path as a pattern, so it is given a plain name.
        with tempfile.TemporaryDirectory() as scratch:
            (alias := Path(scratch) / "model").symlink_to(path.absolute())
            return tf.saved_model.load(str(alias))
    except (OSError, tf.errors.OpError) as error:
        raise ConfigError(f"{path} is not a SavedModel that can be read.") from error


def signature(**inputs: list[int] | tf.TensorSpec) -> Callable[[Callable[..., Any]], Any]:
    """Makes a signature of a function of tensors, each [B, *shape] with one B.

    An input that is given as a shape alone is float32.
    """
    each = [x if isinstance(x, tf.TensorSpec) else tf.TensorSpec(x) for x in inputs.values()]
    specs = [tf.TensorSpec([None, *x.shape], x.dtype, n) for n, x in zip(inputs, each, strict=True)]

    def decorate(function: Callable[..., Any]) -> Any:
        def checked(*tensors: tf.Tensor) -> Any:
            given: dict[str, tf.Tensor] = {}
            batch = None
            for spec, tensor in zip(specs, tensors, strict=True):
                given[spec.name] = require_shape(spec.name, tensor, [batch, *spec.shape[1:]])
                batch = tf.shape(given[spec.name])[0]
            return function(**given)

        return tf.function(checked, autograph=False).get_concrete_function(*specs)

    return decorate


def require_finite(name: str, tensor: tf.Tensor) -> tf.Tensor:
    """Returns `tensor`, unless it holds NaN or infinity; then the call fails, naming the input."""
    finite = tf.reduce_all(tf.math.is_finite(tensor))
    with tf.control_dependencies([tf.debugging.Assert(finite, [f"'{name}' is NaN or infinite"])]):
        return tf.identity(tensor)


def require_shape(name: str, tensor: tf.Tensor, shape: list[Any]) -> tf.Tensor:
    """Returns `tensor` if its shape is `shape`; otherwise the call fails, naming the input.

    A signature's own shapes are not checked when it is called, and a wrong one may broadcast.
    Sizes are ints, scalar tensors, or None where any will do.
    """
    declared = [size if isinstance(size, int) else None for size in shape]
    actual = tf.raw_ops.Shape(input=tensor)
    wanted = tf.convert_to_tensor([-1 if size is None else size for size in shape], tf.int32)
    padded = tf.concat([actual, tf.fill([len(shape)], -2)], axis=0)[: len(shape)]
    matches = tf.reduce_all((padded == wanted) | (wanted == -1)) & (tf.size(actual) == len(shape))
    message = [f"'{name}' must have shape (-1 is any size)", wanted, "but has shape", actual]
    with tf.control_dependencies([tf.debugging.Assert(matches, message, summarize=8)]):
        return tf.ensure_shape(tensor, declared)
