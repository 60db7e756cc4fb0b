"""A run's scalar history, mirrored into a TensorBoard event file."""

from __future__ import annotations

import array
import bisect
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorboard.plugins.text.summary_v2 import text_pb

from tf_teach.runs.checkpoints import Groups


class Metrics:
    """The event file is rebuilt from the history, so a resumed run shows no point twice."""

    _writer: tf.io.TFRecordWriter
    _flushed: float

    def __init__(self, directory: Path, config: str, history: Groups) -> None:
        self._directory, self._config = directory, config
        self._series = {
            tag: [array.array("d", column) for column in columns]
            for tag, columns in history.items()
        }
        self._open()

    def log(self, tag: str, step: int, value: float, counts: Sequence[float] = ()) -> None:
        """Records a point. It replaces any at this step or later.

        `counts` go in further columns, which are NaN at earlier points that had none.
        """
        series = self._series.setdefault(tag, [array.array("d") for _ in range(3)])
        point = (step, float(value), time.time(), *counts)
        series += [array.array("d", [np.nan] * len(series[0])) for _ in point[len(series) :]]
        kept = bisect.bisect_left(series[0], step)
        self._stale |= kept < len(series[0])
        for column, x in zip(series, [*point, np.nan, np.nan], strict=False):
            del column[kept:]
            column.append(x)
        self._write(tag, *point[:3])
        if point[2] > self._flushed + 5:
            self._writer.flush()
            self._flushed = point[2]

    def columns(self, tag: str) -> list[np.ndarray]:
        """A metric's steps, values, wall times and counts; all empty if it was never logged."""
        return [np.array(column) for column in self._series.get(tag, [array.array("d")] * 3)]

    def snapshot(self) -> Groups:
        return {tag: self.columns(tag) for tag in self._series}

    def close(self) -> None:
        self._writer.close()
        if self._stale:
            self._open()
            self._writer.close()

    def _open(self) -> None:
        self._directory.mkdir(exist_ok=True)
        for old in self._directory.glob("events.out.tfevents.*"):
            old.unlink()
        self._stale, self._flushed = False, time.time()
        path = self._directory / f"events.out.tfevents.{time.time_ns()}"
        self._writer = tf.io.TFRecordWriter(str(path))
        header = tf.compat.v1.Event(wall_time=self._flushed, file_version="brain.Event:2")
        self._writer.write(header.SerializeToString())
        # Indented, it is a Markdown code block: whatever the config holds stays text.
        text = text_pb("config", textwrap.indent(self._config, "    ")).SerializeToString()
        config = tf.compat.v1.Event(
            wall_time=self._flushed, summary=tf.compat.v1.Summary.FromString(text)
        )
        self._writer.write(config.SerializeToString())
        for tag, series in self._series.items():
            for point in zip(*series[:3], strict=True):
                self._write(tag, *point)
        self._writer.flush()

    def _write(self, tag: str, step: float, value: float, wall_time: float) -> None:
        event = tf.compat.v1.Event(wall_time=wall_time, step=int(step))
        event.summary.value.add(tag=tag, simple_value=value)
        self._writer.write(event.SerializeToString())
