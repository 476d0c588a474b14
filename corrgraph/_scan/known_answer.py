"""Try an engine on a product whose answer is known. One that is wrong would lose edges with no error."""

from typing import Any

import numpy as np

from corrgraph._base import Floats
from corrgraph._scan.blocks import Engine, Limits

# Neither is a multiple of a tile's side, and the vectors fill more than one tile each way.
N_SAMPLES, N_VECTORS = 37, 101
MARGIN = 0.1  # the coarsest codes, of seven bits, are within 0.03 of these products


def _known_vectors() -> tuple[Floats, Floats]:
    """Unit vectors, and their products, which are all 0, 1 or -1."""
    samples, vectors = np.arange(N_SAMPLES), np.arange(N_VECTORS)
    frequency, signs = 1 + vectors % (N_SAMPLES - 1), np.where(vectors % 3, 1, -1)[:, None]
    # The cosine transform's basis is orthonormal, and its values fill the range of the codes.
    units = np.sqrt(2 / N_SAMPLES) * np.cos(np.pi / N_SAMPLES * np.outer(frequency, samples + 0.5))
    return units * signs, (frequency[:, None] == frequency) * signs * signs.T


def multiplies_rightly(engine: Any, side: int) -> bool:
    """Whether the engine's `multiply` gives the known products, in a square that holds them all."""
    units, products = _known_vectors()
    codes, out = engine.encode(units), np.zeros((side, side), np.float32)
    engine.multiply([(codes, codes)], 0, 0, out[None])
    found = out[:N_VECTORS, :N_VECTORS] * np.outer(codes.scale, codes.scale)
    return bool(np.abs(found - products).max() < MARGIN)


def gives_known_answer(engine: Engine) -> bool:
    """Whether the engine finds just the right pairs among the known vectors."""
    units, products = _known_vectors()
    codes, none, parallel = engine.encode(units), np.zeros(N_VECTORS), np.triu(products != 0, 1)
    for bar in (MARGIN, 1 - MARGIN, 1 + MARGIN):
        limits = Limits(need=bar / codes.scale, weight=none, scale=codes.scale, slack=none)
        pieces = engine.candidates(codes, codes, limits, upper=True)
        found = sorted(pair for piece in pieces for pair in np.column_stack(piece).tolist())
        if found != np.argwhere(parallel & (bar < 1)).tolist():
            return False
    return True
