"""Reads format 1 replay, whose rows are float32: `.npz` files, or a checkpoint of Reverb's."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from reverb.cc import schema_pb2
from tensorflow.core.framework import dataset_pb2, tensor_pb2

from tf_teach.replay.rings import rows_per_block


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
    for item in map(schema_pb2.PrioritizedItem.FromString, _records(directory / "items.tfrecord")):
        if only is None or item.table in only:
            key = item.flat_trajectory.columns[0].chunk_slices[0].chunk_key
            places[key] = item.table, sizes[item.table]
            sizes[item.table] += 1
    tables: dict[str, list[np.ndarray]] = {}
    for chunk in map(schema_pb2.ChunkData.FromString, _records(directory / "chunks.tfrecord")):
        if chunk.chunk_key in places:
            (name, index), (row,) = places[chunk.chunk_key], _uncompress(chunk.data.tensors[0])
            step = rows_per_block(row.nbytes)
            if name not in tables:
                counts = np.diff([*range(0, sizes[name], step), sizes[name]])
                tables[name] = [np.empty((count, len(row)), np.float32) for count in counts]
            tables[name][index // step][index % step] = row
    return tables


def _records(path: Path) -> Iterator[bytes]:
    return tf.data.TFRecordDataset(str(path), "ZLIB").as_numpy_iterator()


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
