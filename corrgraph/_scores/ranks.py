"""Ranks and normal scores. Ties share the mean of their scores."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from corrgraph._base import Array, Floats, Indices, Mask, compiled, compiled_sums

TIED = 0.015  # the tie loss of a variable with a sixth of its values equal


@lru_cache(maxsize=64)
def normal_quantiles(count: int) -> Array:
    """Blom's expected order statistics of a Gaussian sample, scaled to length 1."""
    quantiles = special.ndtri((np.arange(1, count + 1) - 0.375) / (count + 0.25))
    return quantiles / (np.linalg.norm(quantiles) or 1)


def _centred_ranks(count: int) -> Array:
    return np.arange(count) - (count - 1) / 2


@compiled
def _deal(values: Array, order: Indices, rows: Array, scores: Array, out: Array) -> None:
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


def by_order(values: Array, present: Mask | None, *scores: Callable[[int], Array]) -> list[Floats]:
    """For each function of a count, its scores dealt out to each row's values from the least up."""
    counts = np.full(len(values), values.shape[1]) if present is None else present.sum(1)
    order = np.argsort(values if present is None else np.where(present, values, np.inf), axis=1)
    outs: list[Floats] = [np.zeros(values.shape) for _ in scores]
    for count in np.unique(counts):
        for out, of_count in zip(outs, scores, strict=True):
            _deal(values, order, np.flatnonzero(counts == count), of_count(int(count)), out)
    return outs


def ranks(values: Array, present: Mask | None) -> Array:
    """Each row's centred ranks, over its own samples."""
    return by_order(values, present, _centred_ranks)[0]


def normal_scores(values: Array, present: Mask | None) -> tuple[Array, Array]:
    """Each row's normal scores as a unit vector, and its *tie loss*.

    That is the share of length that ties cost: 0 without ties, 0.2 for a fair coin, and near
    1 for a row that is nearly constant.
    """
    scores = by_order(values, present, normal_quantiles)[0]
    lengths = np.sqrt(np.einsum("ij,ij->i", scores, scores))
    scores /= np.where(lengths > 0, lengths, 1)[:, None]
    return scores, np.maximum(1 - lengths, 0)


@compiled_sums
def _compare_shapes(ordered: Array, rows: Array, quantiles: Array, losses: Array) -> None:
    for i in rows:
        product, kept, start, total = 0.0, 0.0, 0, 0.0
        for k in range(len(quantiles)):
            product += ordered[i, k] * quantiles[k]
            total += quantiles[k]
            if k == len(quantiles) - 1 or ordered[i, k + 1] != ordered[i, k]:
                kept, start, total = kept + total * total / (k + 1 - start), k + 1, 0.0
        losses[0, i], losses[1, i] = 1 - product, 1 - np.sqrt(kept)


def shape_losses(units: Floats, present: Mask | None) -> Array:
    """Two rows: each unit vector's *shape loss*, which is 1 less its correlation with Gaussian order
    statistics, and its tie loss as in `normal_scores`."""
    counts = np.full(len(units), units.shape[1]) if present is None else present.sum(1)
    ordered = np.sort(units if present is None else np.where(present, units, np.inf), axis=1)
    losses = np.zeros((2, len(units)))
    for count in np.unique(counts):
        _compare_shapes(ordered, np.flatnonzero(counts == count), normal_quantiles(int(count)), losses)
    return np.where(losses > 1e-12, losses, 0)
