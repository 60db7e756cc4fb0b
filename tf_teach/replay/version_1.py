"""Reads format 1 replay, whose rows are float32: `.npz` files, or a checkpoint of Reverb's."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import empty_pb2, unknown_fields
from tensorflow.core.framework import dataset_pb2, tensor_pb2

from tf_teach.replay.rings import rows_per_block

# Paths of field numbers in Reverb's messages, which must open where Reverb isn't installed.
_ITEM_TABLE, _ITEM_CHUNK_KEY = (2,), (8, 1, 1, 1)
_CHUNK_KEY, _CHUNK_TENSOR = (1,), (5, 1)


def read_npz(path: Path) -> tuple[list[np.ndarray], int, int]:
    """An in-process table's blocks of rows, oldest first; its oldest slot; and its draws."""
    with np.load(path) as arrays, arrays.zip.open("rows.npy") as file:
        written, draws = arrays["counters"].tolist()
        np.lib.format.read_magic(file)
        (size, width), _, _ = np.lib.format.read_array_header_1_0(file)
        oldest = written % size
        edges = sorted({*range(0, size, rows_per_block(4 * width)), oldest, size})
        blocks = [
            np.frombuffer(file.read(4 * width * (end - start)), np.float32).reshape(-1, width)
            for start, end in itertools.pairwise(edges)
        ]
    first = edges.index(oldest)
    return blocks[first:] + blocks[:first], oldest, draws


def is_reverb(directory: Path) -> bool:
    return (directory / "tables.tfrecord").exists()


def read_reverb(
    directory: Path, only: Collection[str] | None = None
) -> dict[str, list[np.ndarray]]:
    """Each table's blocks of rows, oldest first.

    A server could load them, but it would offer them to anyone from its first instant, and it
    can't list a table in order.
    """
    sizes: collections.Counter[str] = collections.Counter()
    places = {}  # Items are stored oldest first. Each has one chunk, and chunks are in no order.
    for item in _records(directory / "items.tfrecord"):
        name = _field(item, _ITEM_TABLE).decode()
        if only is None or name in only:
            places[_field(item, _ITEM_CHUNK_KEY)] = name, sizes[name]
            sizes[name] += 1
    tables: dict[str, list[np.ndarray]] = {}
    for chunk in _records(directory / "chunks.tfrecord"):
        if (key := _field(chunk, _CHUNK_KEY)) in places:
            tensor = tensor_pb2.TensorProto.FromString(_field(chunk, _CHUNK_TENSOR))
            (name, index), (row,) = places[key], _uncompress(tensor)
            step = rows_per_block(row.nbytes)
            if name not in tables:
                counts = np.diff([*range(0, sizes[name], step), sizes[name]])
                tables[name] = [np.empty((count, len(row)), np.float32) for count in counts]
            tables[name][index // step][index % step] = row
    return tables


def _records(path: Path) -> Iterator[bytes]:
    return tf.data.TFRecordDataset(str(path), "ZLIB").as_numpy_iterator()


def _field(message: Any, path: tuple[int, ...]) -> Any:
    """The first value at a path of field numbers in a serialised protocol buffer."""
    for number in path:
        fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
        message = next(field.data for field in fields if field.field_number == number)
    return message


def _uncompress(tensor: tensor_pb2.TensorProto) -> np.ndarray:
    """Reverb compresses with Snappy, which TensorFlow decodes only as a `tf.data` element."""
    shape = tf.TensorShape(tensor.tensor_shape)
    element = dataset_pb2.CompressedElement(data=tensor.tensor_content)
    element.component_metadata.add(
        dtype=tensor.dtype,
        tensor_shape=tensor.tensor_shape,
        uncompressed_bytes=[4 * shape.num_elements()],
    )
    variant = tensor_pb2.TensorProto(dtype=tf.variant.as_datatype_enum)
    variant.variant_val.add(
        type_name=element.DESCRIPTOR.full_name, metadata=element.SerializeToString()
    )
    with tf.device("CPU"):
        (rows,) = tf.raw_ops.UncompressElement(
            compressed=tf.io.parse_tensor(variant.SerializeToString(), tf.variant),
            output_types=[tf.float32],
            output_shapes=[shape],
        )
    return rows.numpy()
