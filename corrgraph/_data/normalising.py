"""Counts and shares become values whose correlations are not those of depth or closure."""

from dataclasses import replace

import numpy as np

from corrgraph._adjust.amounts import first_look, is_centred, largest_size
from corrgraph._adjust.depth import examine_depth
from corrgraph._adjust.factors import induced_bounds
from corrgraph._adjust.findings import Fault, Finding
from corrgraph._adjust.floors import at_floor
from corrgraph._base import Array
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data, Normalisation
from corrgraph._memory import require_memory
from corrgraph._workers import Workers, one_blas_thread

COPIES = 3  # of the values, in float64, while the size factors are found


def _induced_by_centring(values: Array, look: Array) -> Array | None:
    """See `induced_bounds`. None unless each row has had the mean of its values taken away."""
    if not isinstance(values, np.ndarray) or not is_centred(look):
        return None
    largest = largest_size(look)  # so that no sum overflows
    present = np.isfinite(values)
    empty = ~present.any(0)
    deviations = np.where(present, values / largest, 0).std(0, where=present | empty)
    deviations = np.maximum(deviations, 1e-100)[:, None]
    noise = np.linalg.norm(deviations)
    return induced_bounds(noise / (~empty).sum() / deviations, deviations / noise)


def _induced_by_quantiles(values: Array, look: Array) -> Array | None:
    """See `induced_bounds`. None unless every row holds the same values, as after quantile normalisation.

    A variable then takes its value from others of its own range. Among k such rivals that makes a correlation
    of -1 / (k - 1), which matters at the two ends of the distribution, where the values are few.
    """
    if not isinstance(values, np.ndarray) or len(look) < 3 or not np.isfinite(look).all():
        return None
    first, last = np.sort(look[[0, -1]])
    # Ties, which are averaged, leave a few values that differ.
    n_distinct = 1 + np.count_nonzero(first[1:] != first[:-1])
    if min(n_distinct, (first == last).sum(), (look[0] != look[-1]).sum()) < len(first) / 2:
        return None
    scaled, first = values / largest_size(look), first / largest_size(look)  # so that no square overflows
    mean, deviation = np.nanmean(scaled, axis=0), np.nanstd(scaled, axis=0)
    rivals = np.searchsorted(first, mean + deviation) - np.searchsorted(first, mean - deviation)
    return np.maximum(rivals, 1.1) ** -0.5


def _with_level_floor(data: Data) -> Data | None:
    """The data with its imputed values as ties, if they lie at a floor that differs by sample."""
    if not isinstance(data.values, np.ndarray) or (floor := at_floor(data.values)) is None:
        return None
    imputed, levels = floor
    finding = Finding(Fault.FLOOR, {"count": int(imputed.sum())})
    # A small sample has a high floor, and more of every variable lies on it.
    record = Normalisation(findings=(finding,), log_sizes=-levels[:, None], raw=(data.values,))
    return replace(
        data, values=np.where(imputed, np.fmin.reduce(data.values), data.values), normalisation=record
    )


def normalised(data: Data, settings: Settings) -> Data:
    """The data as `settings.normalize` asks, with the record of what was done.

    The work is done once, though the command asks for it for its screen and again for its eigengenes.
    """
    if settings.normalize is None or data.normalisation is not None:
        return data
    declined = settings.normalize == "auto" and not (settings.automatic and settings.null == "auto")
    key = settings.normalize, declined
    if key not in data.normalised_forms:
        data.normalised_forms[key] = _normalise(data, settings, settings.normalize, declined)
    return data.normalised_forms[key]


@one_blas_thread()  # once woken, its threads would spin on the cores that the fit needs next
def _normalise(data: Data, settings: Settings, kind: str, declined: bool) -> Data:
    """`declined` says that counts and shares are only to be recognised, and left as they are."""
    look, workers = first_look(data.values), Workers(settings.n_jobs, settings.verbose)
    if kind != "auto" or look.min(initial=0) >= 0:
        require_memory(8 * COPIES * data.values.size, "Normalising")
    depth, checks, finding = examine_depth(data.values, look, kind, data.libraries, workers)
    if depth is None or finding is None:
        if not declined and (levelled := _with_level_floor(data)):
            return levelled
        causes = {Fault.QUANTILES: _induced_by_quantiles, Fault.CENTRED_ROWS: _induced_by_centring}
        for fault, bounds in causes.items():
            if not declined and (induced := bounds(data.values, look)) is not None:
                return replace(data, normalisation=Normalisation(findings=(Finding(fault),), induced=induced))
        return replace(data, normalisation=Normalisation(tuple(checks), (finding,) if finding else ()))
    if declined:
        return replace(data, normalisation=Normalisation(findings=(Finding(Fault.NOT_NORMALISED),)))
    values, log_sizes = depth.apply(data.values, workers)
    regressed = log_sizes if depth.regressed else None
    record = Normalisation(tuple(checks), (finding,), depth.induced, depth, regressed, (data.values,))
    return replace(data, values=values, normalisation=record)
