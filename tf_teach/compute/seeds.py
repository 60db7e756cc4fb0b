"""Stateless seeds. No random state exists, so none is lost when a run resumes."""

from __future__ import annotations

import hashlib

import numpy as np


def derive_seed(*labels: object) -> np.ndarray:
    """A stateless TensorFlow seed, [2] non-negative int32, that depends on the labels alone."""
    digest = hashlib.blake2b("/".join(map(str, labels)).encode(), digest_size=8).digest()
    return np.frombuffer(digest, np.int32) & np.int32(0x7FFFFFFF)
