"""Ranks and normal scores. Ties share the mean of their scores."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from corrgraph._base import Array, Floats, Indices, Mask, compiled, compiled_sums
from corrgraph._scores.matrix import with_stored
from corrgraph._scores.units import count_present

TIED = 0.015  # a variable with this tie loss is heavily tied: about a sixth of its values are equal
LONG = 2000  # from so many samples, it pays to look whether most values are their row's least
LONGEST_KEYED = 1 << 15  # values; the positions of more leave too few bits of a key for their sizes
MOVES = 3  # for each value, in sorting by insertion; more take longer than an argsort
# From so many samples, a unit vector is described by a histogram, which is quicker than sorting it.
BINNED = 10_000
# A bin holds the float64 values that agree in all but their last `BIN_SHIFT` bits, and so to within 0.8%.
BIN_SHIFT, OCTAVES = 45, 16
LEAST_BIN = (1023 - OCTAVES) << (52 - BIN_SHIFT)  # the leading bits of 2 ** -OCTAVES
_CENTRES = ((2 * np.arange(LEAST_BIN, 1023 << (52 - BIN_SHIFT)) + 1) << (BIN_SHIFT - 1)).view(float)
BINS = np.concatenate([-_CENTRES[::-1], _CENTRES])


@lru_cache(maxsize=64)
def normal_quantiles(count: int) -> Array:
    """Blom's expected order statistics of a Gaussian sample, scaled to length 1."""
    quantiles = special.ndtri((np.arange(1, count + 1) - 0.375) / (count + 0.25))
    return quantiles / (np.linalg.norm(quantiles) or 1)


@compiled
def _deal(values: Array, order: Indices, starts: Indices, counts: Indices, scores: Array, out: Array) -> None:
    """Give stretches of `values` the highest scores, each in its `order`. Ties get the mean of theirs."""
    for i, first in enumerate(starts):
        own, places, dealt = values[first:], order[first:], scores[len(scores) - counts[i] :]
        start = 0
        while start < len(dealt):
            stop, total, value = start + 1, dealt[start], own[places[start]]
            while stop < len(dealt) and own[places[stop]] == value:
                total += dealt[stop]
                stop += 1
            share = total / (stop - start) if stop > start + 1 else total
            for k in range(start, stop):
                out[first + places[k]] = share
            start = stop


@compiled
def _position_bits(count: int) -> int:
    return int(np.log2(count + 1)) + 1


@compiled
def _fill_keys(values: Floats, bounds: Indices, keys: Indices) -> None:
    """Each key has a value's position in its last bits, and before those as much of its size as fits."""
    for i in range(len(bounds) - 1):
        own, own_keys = values[bounds[i] : bounds[i + 1]], keys[bounds[i] : bounds[i + 1]]
        low, high, shift = np.inf, -np.inf, _position_bits(len(own))
        for k in range(len(own)):
            low, high = min(low, own[k]), max(high, own[k] if own[k] < np.inf else -np.inf)
        top = (1 << 31 - shift) - 1
        scale = top / (high - low)
        for k in range(len(own)):
            level = (own[k] - low) * scale
            own_keys[k] = np.int32(level if level < top else top) << shift | k


@compiled
def _finish_sorting(values: Floats, bounds: Indices, keys: Indices, failed: Mask) -> None:
    """Turn sorted keys into positions, and put right the values that they could not tell apart."""
    for i in range(len(bounds) - 1):
        own, order = values[bounds[i] : bounds[i + 1]], keys[bounds[i] : bounds[i + 1]]
        last_bits, n_moves = (1 << _position_bits(len(own))) - 1, 0
        for k in range(len(own)):
            place, at = np.uint32(order[k] & last_bits), k
            while at and own[np.uint32(order[at - 1])] > own[place] and n_moves <= MOVES * len(own):
                order[at], at, n_moves = order[at - 1], at - 1, n_moves + 1
            order[at] = place
        failed[i] = n_moves > MOVES * len(own)


def _argsort(values: Floats, bounds: Indices) -> Indices:
    """The order of each stretch between the `bounds`. Sorting 32-bit keys is quicker than an argsort."""
    order, failed = np.empty(len(values), np.int32), np.ones(len(sizes := np.diff(bounds)), bool)
    if 0 < (longest := sizes.max(initial=0)) <= LONGEST_KEYED:
        _fill_keys(values, bounds, order)
        for keys in [order.reshape(-1, longest)] if sizes.min() == longest else np.split(order, bounds[1:-1]):
            keys.sort()
        _finish_sorting(values, bounds, order, failed)
    for start, stop in zip(bounds[:-1][failed], bounds[1:][failed], strict=True):
        order[start:stop] = np.argsort(values[start:stop])
    return order


def _deal_highest(values: Array, bounds: Indices, scores: Array) -> Floats:
    """The scores of some variables' highest values, which follow each other between their `bounds`."""
    order, out = _argsort(values, bounds), np.empty(len(values))
    _deal(values, order, bounds[:-1], np.diff(bounds), scores, out)
    return out


def _deal_above_least(values: Floats, above: Mask, scores: Floats) -> Floats:
    """Only the values `above` their row's least are sorted."""
    counts, means = np.count_nonzero(above, axis=1), np.cumsum(scores) / np.arange(1, len(scores) + 1)
    out = np.repeat(means[-counts - 1] * (counts > 0), len(scores)).reshape(values.shape)
    places = np.flatnonzero(above)
    out.put(places, _deal_highest(values.take(places), np.append(0, counts.cumsum()), scores))
    return out


def by_order(values: Array, present: Mask | None, *scores: Callable[[int], Array]) -> list[Floats]:
    """Replace each row's values by scores, in the same order. Each function gives the scores of n values."""
    values, n = np.ascontiguousarray(values, float), values.shape[1]
    if n >= LONG and present is None and len(scores) == 1:
        above = values > values.min(1, keepdims=True)
        if 2 * np.count_nonzero(above) < above.size:
            return [_deal_above_least(values, above, scores[0](n))]
    outs: list[Floats] = [np.zeros(values.shape) for _ in scores]
    counts = count_present(values, present)
    gaps_last = values if present is None else np.where(present, values, np.inf)
    order = _argsort(gaps_last.ravel(), np.arange(len(values) + 1) * n).reshape(values.shape)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        least, greatest = (values[rows, order[rows, place]] for place in (0, count - 1))
        rows = rows[least != greatest]  # constants stay zero
        for out, of_count in zip(outs, scores, strict=True):
            _deal(values.ravel(), order.ravel(), rows * n, counts[rows], of_count(int(count)), out.ravel())
    return outs


def ranks(values: Array, present: Mask | None) -> Array:
    """Each row's centred ranks, over its own samples."""
    return by_order(values, present, lambda count: np.arange(count) - (count - 1) / 2)[0]


def normal_scores(values: Array, present: Mask | None) -> tuple[Array, Array]:
    """Each row's normal scores as a unit vector, and its *tie loss*.

    That is the share of length that ties cost: 0 without ties, 0.2 for a fair coin, and near
    1 for a row that is nearly constant.
    """
    scores = by_order(values, present, normal_quantiles)[0]
    lengths = np.sqrt(np.einsum("ij,ij->i", scores, scores))
    scores /= np.where(lengths > 0, lengths, 1)[:, None]
    return scores, np.maximum(1 - lengths, 0)


def sparse_normal_scores(values: Any) -> tuple[Any, Floats]:
    """The normal scores of a CSC matrix's columns, shifted so that zeros stay zero, and their tie losses.

    The tie loss is NaN for a column that cannot be scored so: one with gaps, negative values or no zero.
    """
    n, counts = values.shape[0], np.diff(bounds := values.indptr.astype(int))
    scores = _deal_highest(values.data, bounds, normal_quantiles(n))
    zeros = normal_quantiles(n).cumsum()[n - counts - 1] / np.maximum(n - counts, 1)
    tie_loss = 1 - np.sqrt(with_stored(values, scores**2).sum(0) + (n - counts) * zeros**2)
    tie_loss[(counts == 0) | (counts == n)] = np.nan
    tie_loss[np.searchsorted(bounds, np.flatnonzero(~(values.data > 0)), "right") - 1] = np.nan
    scores -= np.repeat(zeros, counts)
    return with_stored(values, scores), tie_loss


def _sorted_by_count(
    values: Floats, present: Mask | None, kind: type
) -> Iterator[tuple[Mask, Floats, Floats]]:
    """For each number of samples: the rows that have it, their sorted values, and their normal quantiles."""
    ordered: Floats = (values if present is None else np.where(present, values, np.inf)).astype(kind)
    ordered.sort(axis=1)
    for count in np.unique(counts := count_present(values, present)):
        rows = counts == count
        yield rows, ordered[slice(None) if rows.all() else rows, :count], normal_quantiles(int(count))


def shape_losses(units: Floats, present: Mask | None) -> Floats:
    """Each unit vector's *shape loss*, which is 1 less its correlation with Gaussian order statistics."""
    losses = np.zeros(len(units))
    for rows, ordered, quantiles in _sorted_by_count(units, present, np.float32):
        losses[rows] = 1 - np.einsum("ij,j->i", ordered, quantiles)
    return np.where(losses > np.finfo(np.float32).eps, losses, 0)


@compiled_sums
def _tie_losses(ordered: Floats, quantiles: Floats, losses: Floats) -> None:
    for i in range(len(ordered)):
        n_ties, kept, start, total = 0, 0.0, 0, 0.0
        for k in range(len(quantiles) - 1):
            n_ties += ordered[i, k + 1] == ordered[i, k]
        for k in range(len(quantiles) if n_ties else 0):
            total += quantiles[k]
            if k == len(quantiles) - 1 or ordered[i, k + 1] != ordered[i, k]:
                kept, start, total = kept + total * total / (k + 1 - start), k + 1, 0.0
        losses[i] = 1 - np.sqrt(kept) if n_ties else 0.0


def tie_losses(values: Floats, present: Mask | None) -> Floats:
    """Those of `normal_scores`, in half of its time."""
    losses = np.zeros(len(values))
    for rows, ordered, quantiles in _sorted_by_count(values, present, float):
        _tie_losses(np.ascontiguousarray(ordered), quantiles, own := np.empty(len(ordered)))
        losses[rows] = own
    return np.where(losses > 1e-12, losses, 0)


@compiled_sums
def _cut_sorted(values: Array, ends: Indices, quantile_sums: Floats, weights: Floats) -> tuple[float, float]:
    """The shape loss and the best cut of a unit vector, of which `ends[k]` values are at most `values[k]`."""
    product, total, most, best, start = 0.0, 0.0, 0.0, 0, np.uint64(0)
    for k in range(len(values)):
        end = np.uint64(ends[k])
        product += values[k] * (quantile_sums[end] - quantile_sums[start])
        total += values[k] * np.float64(end - start)
        explained, start = total * total * weights[end], end
        if explained > most:
            best, most = k, explained
    return 1 - product, (np.float64(values[best]) + values[min(best + 1, len(values) - 1)]) / 2


@compiled_sums
def _cut_each(ordered: Array, quantile_sums: Floats, weights: Floats, out: Floats) -> None:
    ends = np.arange(1, ordered.shape[1] + 1)
    for i in range(len(ordered)):
        out[0, i], out[1, i] = _cut_sorted(ordered[i], ends, quantile_sums, weights)


@compiled_sums
def _cut_binned(bits: Indices, rows: Indices, quantile_sums: Floats, weights: Floats, out: Floats) -> None:
    """As `_cut_each`, with the values counted in `BINS` instead of sorted. `bits` are those of float64."""
    middle, n = len(BINS) // 2, bits.shape[1]
    bins, counts = np.empty(n, np.uint16), np.empty(len(BINS), np.int64)
    values, ends = np.empty(len(BINS)), np.empty(len(BINS), np.int64)
    for i, row in enumerate(rows):
        for t in range(n):
            leading = bits[row, t] >> BIN_SHIFT & (1 << 63 - BIN_SHIFT) - 1  # without the sign
            size = min(max(leading - LEAST_BIN, 0), middle - 1)
            bins[t] = middle + size if bits[row, t] >= 0 else middle - 1 - size
        counts[:] = 0
        for t in range(n):
            counts[bins[t]] += 1
        filled, end, total = 0, 0, 0.0
        for b in range(len(BINS)):
            end, total = end + counts[b], total + counts[b] * BINS[b]
            values[filled], ends[filled] = BINS[b], end
            filled += counts[b] > 0
        loss, cut = _cut_sorted(values[:filled] - total / n, ends, quantile_sums, weights)
        out[0, i], out[1, i] = loss, cut + total / n


@lru_cache(maxsize=4)
def _cut_tables(n: int) -> tuple[Floats, Floats]:
    """For each number of low values: the sum of their quantiles, and the weight of a cut above them."""
    below = np.arange(1.0, n)
    return np.append(0, np.cumsum(normal_quantiles(n))), np.pad(1 / (below * (n - below)), 1)


def best_cuts(units: Floats, present: Mask | None, rows: Indices) -> tuple[Floats, Floats]:
    """For some unit vectors: the shape loss, and the value that best splits each into low and high."""
    found, tables = np.empty((2, len(rows))), _cut_tables(units.shape[1])
    if units.shape[1] >= BINNED:
        _cut_binned(np.ascontiguousarray(units, float).view(np.int64), rows, *tables, found)
    else:
        (ordered := units.astype(np.float32)[rows]).sort(axis=1)
        _cut_each(ordered, *tables, found)
    return found[0] if present is None else shape_losses(units[rows], present[rows]), found[1]
