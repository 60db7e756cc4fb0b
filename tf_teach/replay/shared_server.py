"""The Reverb server that a learner and its collectors share, and its checkpoints."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

import reverb

from tf_teach.replay import server, version_1
from tf_teach.replay.client import ReverbClient, version_1_queue

_DEADLINE_SECONDS = 600
_FOLDER = "reverb"  # In format 1, Reverb's files were not in a folder of their own.


class SharedServer:
    """Rows come from other processes, so Reverb's own checkpointer saves them.

    It knows no layout. Format 1 rows wait in a queue, for the learner to convert.
    """

    def __init__(
        self,
        tables: Sequence[reverb.Table],
        scratch: Path,
        saved: Path | None,
        port: int,
        listen_everywhere: bool,
    ) -> None:
        """The first table is the experience. `saved` is a folder that `save` wrote."""
        self._name = tables[0].name
        self._queue, blocks = version_1_queue(self._name), []
        if saved and version_1.is_reverb(saved):
            blocks, saved = version_1.read_reverb(saved, [self._name]).get(self._name, []), None
        tables = [*tables, reverb.Table.queue(self._queue, 2**31 - 1)]
        self._server = server.start_shared(
            tables, scratch, saved and saved / _FOLDER, port, listen_everywhere
        )
        self.port = self._server.port
        self._client = ReverbClient(f"{server.LOOPBACK}:{self.port}", _DEADLINE_SECONDS)
        while blocks:
            self._client.add(self._queue, blocks.pop(0))

    @property
    def size(self) -> int:
        """The items of experience."""
        sizes = self._client.sizes(self._name)
        return sizes[self._name] + sizes[self._queue]

    def save(self, directory: Path) -> None:
        """Writes every table into a new folder, which only its owner can read."""
        directory.mkdir(mode=0o700)
        self._client.flush()
        shutil.move(self._client.checkpoint(), directory / _FOLDER)

    def close(self) -> None:
        self._client.close()
        self._server.stop()
