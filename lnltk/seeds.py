"""One independent random stream per purpose, so that no stage depends on what ran before it."""

import hashlib

import numpy as np


def derive_seed(seed: int, *purpose: str | int) -> int:
    digest = hashlib.sha256(repr((int(seed), *purpose)).encode()).digest()
    return int.from_bytes(digest[:8], "little") >> 1


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *purpose))
