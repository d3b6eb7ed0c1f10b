"""Hash IDs, in order to shuffle by them.

Episodes and splits must come out the same on every machine and in every release. No library
promises that of its random numbers, so we sort by these hashes. Their output must never change.
"""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def hashes(texts: Iterable[str]) -> Hashes:
    """Return a 64-bit BLAKE2b hash of each text."""
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, dtype="<u8")


def mix(z: Hashes) -> Hashes:
    """Return the hashes with their bits scrambled, by the finaliser of SplitMix64."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
