"""Ranks and normal scores. Ties share the mean of their scores."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from corrgraph._base import Array, compiled


@lru_cache(maxsize=64)
def normal_quantiles(count: int) -> Array:
    """Blom's expected order statistics of a Gaussian sample, scaled to length 1."""
    quantiles = special.ndtri((np.arange(1, count + 1) - 0.375) / (count + 0.25))
    return quantiles / (np.linalg.norm(quantiles) or 1)


def _centred_ranks(count: int) -> Array:
    return np.arange(count) - (count - 1) / 2


@compiled
def _deal(values: Array, order: Array, rows: Array, scores: Array, out: Array) -> None:
    for i in rows:
        start = 0
        while start < len(scores):
            stop, total, value = start + 1, scores[start], values[i, order[i, start]]
            while stop < len(scores) and values[i, order[i, stop]] == value:
                total += scores[stop]
                stop += 1
            share = total / (stop - start) if stop - start < len(scores) else 0.0
            for k in range(start, stop):
                out[i, order[i, k]] = share
            start = stop


def _by_order(values: Array, present: Array | None, scores: Callable[[int], Array]) -> Array:
    counts = np.full(len(values), values.shape[1]) if present is None else present.sum(1)
    order = np.argsort(values if present is None else np.where(present, values, np.inf), axis=1)
    out = np.zeros(values.shape)
    for count in np.unique(counts):
        _deal(values, order, np.flatnonzero(counts == count), scores(int(count)), out)
    return out


def ranks(values: Array, present: Array | None) -> Array:
    """Each row's centred ranks, over its own samples."""
    return _by_order(values, present, _centred_ranks)


def normal_scores(values: Array, present: Array | None) -> tuple[Array, Array]:
    """Each row's normal scores as a unit vector, and its *misfit*.

    The misfit is the share of length that ties cost: 0 without ties, 0.2 for a fair coin, and near
    1 for a row that is nearly constant.
    """
    scores = _by_order(values, present, normal_quantiles)
    lengths = np.sqrt(np.einsum("ij,ij->i", scores, scores))
    scores /= np.where(lengths > 0, lengths, 1)[:, None]
    return scores, np.maximum(1 - lengths, 0)
