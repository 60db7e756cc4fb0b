"""Gives each episode its own stream from the random generators that a whole process shares."""

from __future__ import annotations

import _random
import ctypes
import functools
import random
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

GENERATOR_TYPES = (random.Random, np.random.RandomState, np.random.Generator)
_GLOBALS = (random._inst, np.random.mtrand._rand)  # type: ignore[attr-defined]
_TWISTER_BYTES = 4 * (624 + 1)  # NumPy's `mt19937_state`: 624 words and a position.
_SPARE = struct.Struct("id")  # NumPy's `has_gauss` and `gauss`.


class SharedGenerators:
    """`random`, `np.random`, and any others that copies of an environment have in common.

    They are swapped around every step of every episode. The `getstate` and `get_state` of the two
    global ones take 25 and 90 µs, longer than many a step, so their memory is copied instead.
    """

    def __init__(self, others: Iterable[Any] = ()) -> None:
        self._generators = list(dict.fromkeys([*_GLOBALS, *others]))
        self._streams = [_stream(generator) for generator in self._generators]

    def seed(self, seed: int) -> None:
        """Does `random.seed(seed)` and `np.random.seed(seed)`, and seeds the others differently."""
        for index, generator in enumerate(self._generators):
            reseed(generator, seed if generator in _GLOBALS else hash((seed, index)) % 2**32)

    def take(self) -> list[Any]:
        """Their states."""
        return [stream.take() for stream in self._streams]

    def put(self, states: list[Any]) -> None:
        """Restores what `take` returned."""
        for index, stream in enumerate(self._streams):
            stream.put(states[index])


def reseed(generator: Any, seed: int) -> None:
    """Seeds one of `GENERATOR_TYPES` in place."""
    if isinstance(generator, random.Random) or _is_twister(generator):
        generator.seed(seed)
    else:
        bits = generator._bit_generator
        bits.state = type(bits)(seed).state


def _is_twister(generator: Any) -> bool:
    legacy = isinstance(generator, np.random.RandomState)
    return legacy and isinstance(generator._bit_generator, np.random.MT19937)


def _stream(generator: Any) -> _PythonStream | _TwisterStream | _NumpyStream:
    if isinstance(generator, random.Random):
        return _PythonStream(generator)
    return _TwisterStream(generator) if _is_twister(generator) else _NumpyStream(generator)


class _PythonStream:
    """After its header, a `_random.Random` holds nothing but the twister's numbers."""

    def __init__(self, generator: Any) -> None:
        header = object.__basicsize__
        block = ctypes.c_char * (_random.Random.__basicsize__ - header)
        self._generator, self._memory = generator, block.from_address(id(generator) + header)

    def take(self) -> Any:
        return self._memory.raw, self._generator.gauss_next

    def put(self, state: Any) -> None:
        self._memory.raw, self._generator.gauss_next = state


class _TwisterStream:
    """A `RandomState` makes normal numbers in pairs, so its state may include a spare one."""

    def __init__(self, generator: Any) -> None:
        self._generator, self._bits = generator, generator._bit_generator
        self._words = (ctypes.c_char * _TWISTER_BYTES).from_address(self._bits.ctypes.state_address)
        self._spare = (ctypes.c_char * _SPARE.size).from_address(id(generator) + _spare_offset())

    def take(self) -> Any:
        return self._words.raw, self._spare.raw

    def put(self, state: Any) -> None:
        self._words.raw, self._spare.raw = state


@functools.cache
def _spare_offset() -> int:
    """Where a `RandomState` object keeps its spare, found by planting a known one."""
    probe = np.random.RandomState(0)
    probe.set_state(("MT19937", np.ones(624, np.uint32), 0, 1, np.pi))
    return ctypes.string_at(id(probe), type(probe).__basicsize__).index(_SPARE.pack(1, np.pi))


class _NumpyStream:
    def __init__(self, generator: Any) -> None:
        self._bits = generator._bit_generator

    def take(self) -> Any:
        return self._bits.state

    def put(self, state: Any) -> None:
        self._bits.state = state
