"""Try an engine on a product whose answer is known. One that is wrong would lose edges with no error."""

import numpy as np

from corrgraph._scan.blocks import Engine, Limits

# Neither is a multiple of a tile's side, and the vectors fill more than one tile each way.
N_SAMPLES, N_VECTORS = 37, 101
MARGIN = 0.1  # the coarsest codes, of seven bits, are within 0.03 of these products


def gives_known_answer(engine: Engine) -> bool:
    """Whether the engine finds just the right pairs among vectors whose products are all 0, 1 or -1."""
    samples, vectors = np.arange(N_SAMPLES), np.arange(N_VECTORS)
    frequency = 1 + vectors % (N_SAMPLES - 1)
    # The cosine transform's basis is orthonormal, and its values fill the range of the codes.
    units = np.sqrt(2 / N_SAMPLES) * np.cos(np.pi / N_SAMPLES * np.outer(frequency, samples + 0.5))
    units[::3] *= -1
    codes, none = engine.encode(units), np.zeros(N_VECTORS)
    parallel = np.triu(frequency[:, None] == frequency, 1)
    for bar in (MARGIN, 1 - MARGIN, 1 + MARGIN):
        limits = Limits(need=bar / codes.scale, weight=none, scale=codes.scale, slack=none)
        pieces = engine.candidates(codes, codes, limits, upper=True)
        found = sorted(pair for piece in pieces for pair in np.column_stack(piece).tolist())
        if found != np.argwhere(parallel & (bar < 1)).tolist():
            return False
    return True
