"""Kinds of ordinary data with a known truth.

Each kind turns Gaussian columns into data of that kind, and may add arguments for `fit`. Columns
that were independent stay so (or uncorrelated, where they share a scale); planted pairs stay linked.
"""

import numpy as np
import pandas as pd
from scipy import interpolate, ndimage, signal, special, stats


def planted_pairs(n, p, pairs, correlation, rng):
    """Gaussian noise in which column 2k + 1 follows column 2k, for each k below `pairs`."""
    Z = rng.standard_normal((n, p))
    leaders, followers = Z[:, 0 : 2 * pairs : 2], Z[:, 1 : 2 * pairs : 2]
    followers[:] = correlation * leaders + np.sqrt(1 - correlation**2) * followers
    return Z


def planted_factors(n, p, pairs, correlation, loadings, rng):
    """Gaussian noise in which columns 2k and 2k + 1 share one mix of some factors, for each k below `pairs`.

    `loadings` is factors by pairs. The factors are standardised, since a few would otherwise make the power
    of a run a matter of luck.
    """
    factors = stats.zscore(rng.standard_normal((n, len(loadings))), ddof=1)
    shared = stats.zscore(factors @ loadings, ddof=1).repeat(2, axis=1)
    Z = rng.standard_normal((n, p))
    Z[:, : 2 * pairs] = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * Z[:, : 2 * pairs]
    return Z


# Each gives the loadings of so many pairs. Every pair has the same law in all three.
STRUCTURES = {
    "pairs": lambda pairs, rng: np.eye(pairs),
    "modules": lambda pairs, rng: np.eye(5)[:, np.arange(pairs) * 5 // pairs],
    "factors": lambda pairs, rng: rng.standard_normal((5, pairs)),
}


def _per_pair(values):
    """Give the two columns of a pair the same parameters."""
    return values[..., np.arange(values.shape[-1]) // 2 * 2]


def _filtered(Z, *coefficients):
    return signal.lfilter([1], [1, *np.negative(coefficients)], Z, axis=0)


def _time(Z):
    return np.arange(len(Z))[:, None]


def _in_some(every, kind):
    return lambda Z, rng: np.where(np.arange(Z.shape[1]) // 2 % every == 0, kind(Z, rng), Z)


def _counts(Z, rng, log_means=(-2, 3)):
    means = _per_pair(np.exp(rng.uniform(*log_means, Z.shape[1])))
    return np.floor(special.log_ndtr(-Z) / np.log(means / (1 + means)))


def _genotypes(Z, rng):
    frequency, u = _per_pair(rng.uniform(0.02, 0.5, Z.shape[1])), special.ndtr(Z)
    return (u > (1 - frequency) ** 2) * 1.0 + (u > 1 - frequency**2)


def _row_scale(Z, rng):
    return Z / np.sqrt(rng.chisquare(5, (len(Z), 1)) / 5)


def _two_scales(Z, rng):
    noisy_rows, noisy_columns = rng.random((len(Z), 1)) < 0.3, np.arange(Z.shape[1]) % 4 < 2
    return Z * np.where(noisy_rows == noisy_columns, 4, 1)


def _cycles(Z, rng):
    return Z + 2 * np.sin(2 * np.pi * (_time(Z) / 9.3 + rng.random(Z.shape[1])))


def _seasons(Z, rng):
    return Z + rng.standard_normal((12, Z.shape[1]))[np.arange(len(Z)) % 12]


def _level_shifts(Z, rng):
    return Z + 2 * rng.standard_normal(Z.shape[1]) * (_time(Z) > rng.integers(len(Z), size=Z.shape[1]))


def _volatility(Z, rng):
    return Z * np.exp(0.25 * _per_pair(_filtered(rng.standard_normal(Z.shape), 0.95)))


def _bursts(Z, rng):
    return 0.3 * Z + _filtered((rng.random(Z.shape) < 0.04) * rng.exponential(3, Z.shape), 0.7)


def _band_passed(Z, rng):
    return signal.sosfiltfilt(signal.butter(2, [0.04, 0.4], "bandpass", output="sos"), Z, axis=0, padlen=9)


def _gaps(X, rng, share=0.25):
    return np.where(rng.random(X.shape) < share, np.nan, X)


def _subjects(Z, rng, visits=3):
    """Subjects keep the planted pairs; their visits add noise of their own."""
    subject = np.arange(len(Z)) // visits
    return Z[subject] + 0.3 * rng.standard_normal(Z.shape), subject


def _declared_replicates(Z, rng):
    X, subject = _subjects(Z, rng)
    return X, {"groups": subject}


def _hidden_replicates(Z, rng):
    return rng.permutation(_subjects(Z, rng)[0])


def _time_courses(Z, rng):
    subject = np.arange(len(Z)) // 10
    X = np.vstack([Z[subject == s].cumsum(0) for s in np.unique(subject)])
    return X + 2 * rng.standard_normal(Z.shape)[subject], {"groups": subject}


def _batches(Z, rng):
    """Each batch has its own mean and its own spread for every variable."""
    batch, shape = rng.permutation(len(Z)) % 3, (3, Z.shape[1])
    X = Z * np.exp(0.7 * _per_pair(rng.standard_normal(shape)))[batch] + 2 * rng.standard_normal(shape)[batch]
    return X, {"covariates": pd.Categorical(batch)}


def _counts_with_covariates(Z, rng):
    batch, age = rng.permutation(len(Z)) % 3, rng.normal(size=len(Z))
    X = _counts(Z + 0.7 * rng.standard_normal((3, Z.shape[1]))[batch], rng, (-3, 2))
    return X, {"covariates": pd.DataFrame({"batch": pd.Categorical(batch), "age": age})}


def _prices_given_market(Z, rng):
    market = rng.standard_normal(len(Z)).cumsum()
    return Z.cumsum(0) + np.outer(market, rng.normal(1, 0.3, Z.shape[1])), {"covariates": market}


def _reads(Z, rng, level, spread, depth):
    """Poisson reads of lognormal amounts, at a lognormal depth."""
    levels = _per_pair(rng.normal(*level, Z.shape[1]))
    return rng.poisson(np.exp(levels + spread * Z + depth * rng.standard_normal((len(Z), 1))))


def _bulk(Z, rng):
    return _reads(Z, rng, (4, 2), 0.4, 0.5)


def _cells(Z, rng):
    return _reads(Z, rng, (0, 1.3), 0.8, 0.6)


def _closed(amounts):
    return amounts / amounts.sum(1, keepdims=True)


def _shares(Z, rng):
    """The last two parts hold about two thirds of each sample."""
    amounts = np.exp(_per_pair(rng.normal(0, 1.2, Z.shape[1])) + 0.8 * Z)
    amounts[:, -2:] = amounts.sum(1).mean() * np.exp(Z[:, -2:])
    return _closed(amounts)


def _taxa(Z, rng):
    return rng.multinomial(Z.shape[1] * rng.integers(20, 200, len(Z)), _shares(Z, rng))


def _interpolated(Z, rng):
    return pd.DataFrame(Z).where((_time(Z) % 2 == 0) & np.ones(Z.shape, bool)).interpolate().to_numpy()


def _pools(Z, rng):
    """Each sample is the mean of three neighbours on a ring."""
    return rng.permutation(Z + np.roll(Z, 1, axis=0) + np.roll(Z, 2, axis=0))


def _relatives(Z, rng):
    """Families of four share half of their variance. Links hold both between and within them."""
    shared = Z[np.arange(len(Z)) // 4 * 4]
    return rng.permutation(np.where(_time(Z) % 4 == 0, np.sqrt(2) * Z, shared + Z))


def _unlike_subjects(Z, rng):
    """Each of ten subjects has a factor of its own, on which variables load at random."""
    subject = np.arange(len(Z)) * 10 // len(Z)
    loadings = 0.4 * rng.standard_normal((10, Z.shape[1]))
    return Z + loadings[subject] * rng.standard_normal((len(Z), 1)), {"groups": subject}


def _garch(Z, rng):
    X, variance = np.empty(Z.shape), np.ones(Z.shape[1])
    for t, shocks in enumerate(Z):
        X[t] = np.sqrt(variance) * shocks
        variance = 0.05 + 0.15 * X[t] ** 2 + 0.8 * variance
    return X


def _stale_prices(Z, rng):
    """A price is repeated on the days without a trade."""
    traded = rng.random(Z.shape) < _per_pair(rng.uniform(0.4, 1, Z.shape[1]))
    return pd.DataFrame(np.exp(0.02 * Z.cumsum(0))).where(traded | (_time(Z) == 0)).ffill().to_numpy()


def _long_memory(Z, rng):
    lags = np.arange(1, len(Z))
    return signal.lfilter(np.cumprod(np.r_[1, (lags - 0.6) / lags]), [1], Z, axis=0)


def _growth_curves(Z, rng):
    middle, width = len(Z) * rng.uniform(0.2, 0.8, Z.shape[1]), len(Z) * rng.uniform(0.05, 0.2, Z.shape[1])
    return special.expit((_time(Z) - middle) / width) + 0.05 * Z


def _methylation(Z, rng):
    return special.expit(_per_pair(rng.choice([-3.0, 0, 3], Z.shape[1])) + Z).round(3)


def _imputed(Z, rng):
    """Values under a detection limit become half of the least one seen."""
    X, limit = np.exp(Z), np.exp(_per_pair(rng.normal(-1, 0.8, Z.shape[1])))
    return np.where(limit > X, limit / 2, X)


def _plex_gaps(Z, rng):
    """A variable is missing from whole batches of ten."""
    lost = rng.random((len(Z) // 10 + 1, Z.shape[1])) < 0.2
    return np.where(lost[np.arange(len(Z)) // 10], np.nan, stats.t.ppf(special.ndtr(Z), 5))


def _own_rhythms(Z, rng):
    periods = rng.uniform(4, 30, Z.shape[1])
    return Z + 1.5 * np.sin(2 * np.pi * (_time(Z) / periods + rng.random(Z.shape[1])))


def _bounded_by_age(Z, rng, bound):
    """A fifth of the variables follow age, and flatten out at the ends of their range."""
    age, p = rng.normal(size=len(Z)), Z.shape[1]
    latent = Z + rng.normal(size=p) + np.outer(age, rng.normal(0, 2, p) * (rng.random(p) < 0.2))
    return bound(latent), {"covariates": age}


def _outlying_covariate(Z, rng):
    dose = rng.lognormal(0, 1.2, len(Z))
    return np.outer(dose, rng.standard_normal(Z.shape[1])) + stats.t.ppf(special.ndtr(Z), 3), {
        "covariates": dose
    }


def _filtered_both_ways(order, band, kind="bandpass"):
    sections = signal.butter(order, band, kind, fs=1, output="sos")
    return lambda Z, rng: signal.sosfiltfilt(sections, Z, axis=0, padlen=min(len(Z) - 1, 6 * order + 3))


def _glitch(Z, rng):
    return Z.cumsum(0) + 10 * rng.standard_normal(Z.shape) * (_time(Z) == len(Z) // 2)


def _log_ratios(Z, rng):
    logs = np.log1p(_reads(Z, rng, (2, 2), 0.8, 0.6))
    return logs - logs.mean(1, keepdims=True)


def _two_libraries(Z, rng):
    return np.hstack([_bulk(part, rng) for part in np.split(Z, [Z.shape[1] // 8 * 6], axis=1)])


def _overlapping_returns(Z, rng):
    return pd.DataFrame(stats.t.ppf(special.ndtr(Z), 4)).rolling(5, min_periods=1).sum().to_numpy()


def _splines(Z, rng):
    knots = np.arange(0, len(Z) + 3, 3)
    return interpolate.CubicSpline(knots, Z[: len(knots)])(np.arange(len(Z)))


def _yearly_growth(Z, rng):
    levels = np.exp(0.02 * np.vstack([rng.standard_normal((12, Z.shape[1])), Z]).cumsum(0))
    return levels[12:] / levels[:-12] - 1


def _quantile_normalised(Z, rng):
    X = (rng.normal(8, 2, Z.shape[1]) + 0.5 * Z) * rng.lognormal(0, 0.1, (len(Z), 1))
    return np.sort(X, axis=1).mean(0)[X.argsort(1).argsort(1)]


def _rarefied(Z, rng):
    return rng.multinomial(
        30 * Z.shape[1], _closed(np.exp(_per_pair(rng.normal(0, 1.5, Z.shape[1])) + 0.8 * Z))
    )


def _mean_imputed(Z, rng):
    X = pd.DataFrame(np.exp(0.5 * Z)).mask(rng.random(Z.shape) < rng.beta(2, 8, (len(Z), 1)))
    return X.fillna(X.mean()).to_numpy()


def _half_minimum_then_medians(Z, rng):
    """Intensities under a limit of detection are imputed, and then the samples are normalised."""
    levels = _per_pair(rng.normal(23, 1.5, Z.shape[1]))
    logs = levels + 0.7 * Z + rng.normal(0, 0.4, (len(Z), 1))
    limits = np.minimum(21.5, np.quantile(logs, 0.8, axis=0))
    logs = np.where(logs < limits, limits - 1, logs)
    return logs - np.median(logs, axis=1, keepdims=True) + 23


def _notched(Z, rng):
    low_passed = _filtered_both_ways(4, 0.3, "lowpass")(_filtered(Z, 0.9), rng)
    return _filtered_both_ways(4, [0.18, 0.22], "bandstop")(low_passed, rng)


def _residuals(X, covariates):
    design = np.column_stack([np.ones(len(X)), covariates])
    return X - design @ np.linalg.lstsq(design, X)[0]


def _sparse_cells(Z, rng):
    return _reads(Z, rng, (-1, 1.3), 0.8, 0.6)


def _regressed_cells(Z, rng):
    """Log-normalised cells, with their totals and one more covariate regressed out."""
    reads = _sparse_cells(Z, rng)
    return _residuals(np.log1p(1e4 * _closed(reads)), np.c_[reads.sum(1), rng.gamma(4, size=len(Z))])


def _pearson_residuals(Z, rng):
    """A gene without reads has no residuals, and stays zero."""
    reads = _sparse_cells(Z, rng)
    means = np.outer(reads.sum(1), reads.sum(0)) / reads.sum()
    return (reads - means) / np.sqrt(np.where(means > 0, means + means**2 / 100, 1))


def _batch_corrected_cells(Z, rng):
    batches = np.eye(4)[rng.permutation(len(Z)) % 4]
    return _residuals(np.log1p(1e4 * _closed(_sparse_cells(Z, rng))), batches[:, 1:])


CORRECTED_CELLS = {
    "cells after a regression": _regressed_cells,
    "Pearson residuals": _pearson_residuals,
    "batch-corrected cells": _batch_corrected_cells,
}


def _weekly_among_daily(Z, rng):
    """A quarter of the walks are seen in every fifth row, and carried forward."""
    walks = Z.cumsum(0)
    return np.where(np.arange(Z.shape[1]) // 2 % 4 == 0, walks[np.arange(len(Z)) // 5 * 5], walks)


def _weekends(Z, rng):
    """Friday's prices stand for Saturday and Sunday."""
    return np.exp(0.02 * (stats.t.ppf(special.ndtr(Z), 4) * (_time(Z) % 7 < 5)).cumsum(0))


def _traits_at_visits(Z, rng):
    """A quarter of the variables were measured once for each subject, and joined to all its visits."""
    subjects = np.sort(rng.integers(len(Z) // 2, size=len(Z)))
    return np.where(np.arange(Z.shape[1]) // 2 % 4 == 0, Z[subjects].round(2), Z)


PREPROCESSED = {
    "traits repeated at visits": _traits_at_visits,
    "prices over weekends": _weekends,
    "weekly among daily series": _weekly_among_daily,
    "residuals of skewed data": lambda Z, rng: _residuals(np.exp(Z), rng.normal(size=(len(Z), 8))),
    "sharply band-passed": _filtered_both_ways(5, [0.02, 0.2]),
    "high-passed": _filtered_both_ways(5, 0.02, "highpass"),
    "low-passed and notched": _notched,
    "exponentially smoothed": lambda Z, rng: pd.DataFrame(Z).ewm(span=8).mean().to_numpy(),
    "overlapping returns": _overlapping_returns,
    "cubic splines": _splines,
    "growth over a year": _yearly_growth,
    "a glitch in walks": _glitch,
    "centred log ratios": _log_ratios,
    "two libraries": _two_libraries,
    "rarefied reads": _rarefied,
    "roots of reads": lambda Z, rng: 2 * np.sqrt(_bulk(Z, rng) + 3 / 8),
    "quantile-normalised": _quantile_normalised,
    "mean-imputed": _mean_imputed,
    "imputed, then normalised": _half_minimum_then_medians,
    "limits by sample": lambda Z, rng: np.where(rng.normal(-0.8, 0.5, (len(Z), 1)) > Z, np.nan, Z),
    "resampled rows": lambda Z, rng: Z[rng.integers(len(Z), size=len(Z))],
}
FROM_OTHER_FIELDS = {
    "GARCH returns": _garch,
    "stale prices": _stale_prices,
    "long memory": _long_memory,
    "growth curves": _growth_curves,
    "cumulative counts": lambda Z, rng: _counts(Z, rng, (0, 3)).cumsum(0),
    "methylation": _methylation,
    "imputed detection limits": _imputed,
    "gaps by batch": _plex_gaps,
    "own rhythms": _own_rhythms,
    "a skewed covariate": _outlying_covariate,
    "shares that follow age": lambda Z, rng: _bounded_by_age(Z, rng, lambda X: 0.5 + np.arctan(X) / np.pi),
    "ratings that follow age": lambda Z, rng: _bounded_by_age(Z, rng, lambda X: X.round().clip(-2, 2)),
    "five random walks": lambda Z, rng: np.c_[Z[:, :-5], Z[:, -5:].cumsum(0)],
}
SEQUENCED = {
    "bulk reads": _bulk,
    "logs of bulk reads": lambda Z, rng: np.log2(1 + _bulk(Z, rng)),
    "single cells": _cells,
    "log-normalised cells": lambda Z, rng: np.log1p(1e4 * _closed(_sparse_cells(Z, rng))),
    "proportions": _shares,
    "reads of taxa": _taxa,
}
KINDS = {
    "Gaussian": lambda Z, rng: Z,
    "heavy tails": lambda Z, rng: stats.t.ppf(special.ndtr(Z), 3),
    "lognormal": lambda Z, rng: np.exp(Z),
    "uniform": lambda Z, rng: special.ndtr(Z),
    "scattered outliers": lambda Z, rng: Z + 10 * (rng.random(Z.shape) < 0.01),
    "a fiftieth lognormal": _in_some(50, lambda Z, rng: np.exp(1.5 * Z)),
    "counts": _counts,
    "sparse counts": lambda Z, rng: _counts(Z, rng, (-4, -1)),
    "zero-inflated": lambda Z, rng: np.exp(Z) * (_per_pair(rng.uniform(-1, 2, Z.shape[1])) < Z),
    "binary": lambda Z, rng: (Z > 0.8) * 1.0,
    "genotypes": _genotypes,
    "five-point ratings": lambda Z, rng: np.clip(np.round(1.3 * Z + 0.5), -2, 2),
    "shared row scale": _row_scale,
    "one wild sample": lambda Z, rng: Z * np.where(_time(Z) == 5, 10, 1),
    "row scale in a tenth": _in_some(10, _row_scale),
    "two row scales": _two_scales,
    "rounded, with row scale": lambda Z, rng: np.round(_row_scale(Z, rng)),
    "weakly autoregressive": lambda Z, rng: _filtered(Z, 0.2),
    "autoregressive": lambda Z, rng: _filtered(Z, 0.7),
    "random walks": lambda Z, rng: Z.cumsum(0),
    "a fiftieth random walks": _in_some(50, lambda Z, rng: Z.cumsum(0)),
    "own trends": lambda Z, rng: Z + 4 * _time(Z) / len(Z) * rng.standard_normal(Z.shape[1]),
    "level shifts": _level_shifts,
    "cycles": _cycles,
    "seasons": _seasons,
    "moving averages": lambda Z, rng: ndimage.uniform_filter1d(Z, 5, axis=0),
    "band-passed": _band_passed,
    "volatility clusters": _volatility,
    "lognormal series": lambda Z, rng: np.exp(0.6 * _filtered(Z, 0.8)),
    "compound growth": lambda Z, rng: np.exp((0.02 + 0.05 * Z).cumsum(0)),
    "decaying bursts": _bursts,
    "on-off series": lambda Z, rng: (_filtered(Z, 0.9) > 1) * 1.0,
    "count series": lambda Z, rng: _counts(0.7 * _filtered(Z, 0.7), rng),
    "Gaussian with gaps": _gaps,
    "counts with gaps": lambda Z, rng: _gaps(_counts(Z, rng), rng),
    "random walks with gaps": lambda Z, rng: _gaps(Z.cumsum(0), rng, 0.1),
    "declared replicates": _declared_replicates,
    "Gaussian, in groups": lambda Z, rng: (Z, {"groups": np.arange(len(Z)) // 2}),
    "hidden replicates": _hidden_replicates,
    "time courses": _time_courses,
    "uneven batches": _batches,
    "counts with covariates": _counts_with_covariates,
    "prices given the market": _prices_given_market,
    "interpolated rows": _interpolated,
    "overlapping pools": _pools,
    "relatives": _relatives,
    "a shuffled series": lambda Z, rng: rng.permutation(_filtered(Z, 0.7)),
    "unlike subjects": _unlike_subjects,
}
KINDS |= SEQUENCED | FROM_OTHER_FIELDS | PREPROCESSED | CORRECTED_CELLS


def draw(kind, n, p, pairs, correlation, rng):
    """Data of this kind, and the further arguments for `fit`."""
    made = KINDS[kind](planted_pairs(n, p, pairs, correlation, rng), rng)
    return made if isinstance(made, tuple) else (made, {})


def draw_structured(kind, structure, n, p, pairs, correlation, rng):
    """As `draw`, with the pairs in one of the `STRUCTURES`."""
    Z = planted_factors(n, p, pairs, correlation, STRUCTURES[structure](pairs, rng), rng)
    made = KINDS[kind](Z, rng)
    return made if isinstance(made, tuple) else (made, {})


def score(edges, pairs):
    """The numbers of planted and of false edges."""
    low, high = np.sort(edges[["source", "target"]].to_numpy(int), axis=1).T
    true = int(((high == low + 1) & (low % 2 == 0) & (low < 2 * pairs)).sum())
    return true, len(edges) - true
