"""Scripted experts for the tasks of `benchmarks.experts`."""

from __future__ import annotations

import numpy as np

_SIDE, _STAY, _LOAD = 8, 0, 5
_MOVES = {1: (-1, 0), 2: (1, 0), 3: (0, -1), 4: (0, 1)}
Cell = tuple[int, int]


def good(observation: np.ndarray, agent: str) -> int:
    """Foraging: both agents go to the first food listed."""
    foods, me, other = _read(observation)
    return _fetch(foods[0], me, {other, *foods})


def mediocre(observation: np.ndarray, agent: str) -> int:
    """Each goes to its own nearest food, so the two often wait at different ones."""
    foods, me, other = _read(observation)
    return _fetch(min(foods, key=lambda food: _distance(food, me)), me, {other, *foods})


def left(observation: np.ndarray, agent: str) -> int:
    """Good while the first food is in the left half."""
    return (good if _read(observation)[0][0][1] < _SIDE / 2 else useless)(observation, agent)


def right(observation: np.ndarray, agent: str) -> int:
    """Good while it is in the right half."""
    return (good if _read(observation)[0][0][1] >= _SIDE / 2 else useless)(observation, agent)


def useless(observation: np.ndarray, agent: str) -> int:
    """Walks to a corner."""
    foods, me, other = _read(observation)
    return _walk(me, (0, 0), {other, *foods})


def reference(observation: np.ndarray, agent: str) -> np.ndarray:
    """Continuous reference: names the other's landmark, and goes where it is told."""
    velocity, landmarks, color, heard = np.split(observation, [2, 8, 11])
    offsets, action = landmarks.reshape(3, 2), np.zeros(15, np.float32)
    offset = offsets[heard[:3].argmax()] if heard.any() else offsets.mean(axis=0)
    x, y = np.clip(3 * offset - velocity, -1, 1)
    action[1:5], action[5 + color.argmax()] = np.maximum([-x, x, -y, y], 0), 1
    return action


def harmful(observation: np.ndarray, agent: str) -> np.ndarray:
    """The same, but it goes the opposite way."""
    action = reference(observation, agent)
    action[1:5] = action[[2, 1, 4, 3]]
    return action


def _read(observation: np.ndarray) -> tuple[list[Cell], Cell, Cell]:
    *foods, me, other = ((int(y), int(x)) for y, x, _ in observation.reshape(-1, 3).tolist())
    return [food for food in foods if food[0] >= 0], me, other


def _fetch(food: Cell, me: Cell, taken: set[Cell]) -> int:
    if _distance(food, me) == 1:
        return _LOAD
    sides = _neighbours(food, taken).values()
    return _walk(me, min(sides, key=lambda side: _distance(side, me)), taken)


def _walk(me: Cell, goal: Cell, taken: set[Cell]) -> int:
    steps = _neighbours(me, taken)
    if me == goal or not steps:
        return _STAY
    return min(steps, key=lambda move: _distance(steps[move], goal))


def _neighbours(cell: Cell, taken: set[Cell]) -> dict[int, Cell]:
    """The free ones, by the move that leads there."""
    around = {move: (cell[0] + y, cell[1] + x) for move, (y, x) in _MOVES.items()}
    return {k: x for k, x in around.items() if x not in taken and min(x) >= 0 and max(x) < _SIDE}


def _distance(a: Cell, b: Cell) -> int:
    return abs(a[0] - b[0]) + abs(a[1] - b[1])
