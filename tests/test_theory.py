import mpmath
import numpy as np
import pytest
from scipy import stats

from corrgraph import theory
from corrgraph._tail import log_tail, tail_threshold


def exact_log_tail(r, n):
    """The density of r, integrated in 40 digits."""
    with mpmath.workdps(40):
        r, power = mpmath.mpf(r), mpmath.mpf(n - 4) / 2
        scale = (1 - r * r) / (n * r + mpmath.sqrt(n))
        points = [r + scale * k for k in (0, 1, 3, 10, 30, 100) if r + scale * k < 1]
        area = mpmath.quad(lambda u: ((1 - u * u) / (1 - r * r)) ** power, [*points, 1])
        return float(mpmath.log(2 * area / mpmath.beta(power + 1, 0.5)) + power * mpmath.log(1 - r * r))


@pytest.mark.parametrize("n", [4, 5, 30, 1000, 3_000_000])
@pytest.mark.parametrize("r", [1e-4, 0.002, 0.3, 0.9, 1 - 1e-9])
def test_tail_is_right_far_past_underflow(r, n):
    assert log_tail(r, n) == pytest.approx(exact_log_tail(r, n), rel=1e-7, abs=1e-8)
    assert tail_threshold(log_tail(r, n), n) == pytest.approx(r, rel=1e-6)


def test_edge_pvalue_is_scipys():
    x, y = np.random.default_rng(0).standard_normal((2, 25))
    expected = stats.pearsonr(x, x - y)
    assert theory.edge_pvalue(expected.statistic, 25) == pytest.approx(expected.pvalue, rel=1e-10)
    assert theory.edge_pvalue([0, 1, -1], 10).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("n", "p", "degree"), [(4, 50, 1), (30, 1000, 3), (2_000_000, 10**6, 1), (200, 10**5, 5000)]
)
def test_threshold_inverts_the_probability(n, p, degree):
    threshold = theory.screening_threshold(n, p, 0.02, degree)
    assert theory.false_hub_probability(threshold, n, p, degree) == pytest.approx(0.02, rel=1e-5)


def test_false_hubs_match_a_simulation():
    rng = np.random.default_rng(1)
    sizes = np.array([np.abs(np.corrcoef(rng.standard_normal((80, 15))) - np.eye(80)) for _ in range(1000)])
    assert ((sizes >= 0.6).sum(2) >= 3).sum(1).mean() == pytest.approx(
        theory.expected_false_hubs(0.6, 15, 80, 3), rel=0.04
    )
    assert (sizes.max((1, 2)) >= theory.screening_threshold(15, 80, 0.3)).mean() == pytest.approx(
        0.3, abs=0.045
    )


@pytest.mark.parametrize(
    ("n", "p", "degree"), [(266, 24481, 1), (50, 1000, 2), (100, 50_000, 3000), (10**6, 10**4, 40)]
)
def test_share_of_false_hubs_has_slope_minus_two_at_the_critical_threshold(n, p, degree):
    rho, step = theory.critical_threshold(n, p, degree), 1e-8
    below, above = theory.expected_false_hubs([rho - step, rho + step], n, p, degree) / p
    assert (above - below) / (2 * step) == pytest.approx(-2, rel=0.05)
    assert above < 0.5


def test_published_figures():
    assert theory.critical_threshold(266, 24481) == pytest.approx(0.296, abs=5e-4)
    assert theory.critical_threshold(4, 100) == 1
    table = theory.design_table(1000, alpha=[0.05])
    assert table["threshold"] == pytest.approx([0.99, 0.95, 0.89, 0.85, 0.80, 0.76], abs=0.0055)


@pytest.mark.parametrize(("rho", "n", "p"), [(0.9, 4, 2), (-0.9, 20, 1000), (0.1, 8, 2), (0.55, 60, 300)])
def test_power_matches_a_simulation(rho, n, p):
    x, noise = np.random.default_rng(2).standard_normal((2, 40_000, n))
    r = stats.pearsonr(x, rho * x + np.sqrt(1 - rho**2) * noise, axis=1).statistic
    observed = np.mean(np.abs(r) >= theory.screening_threshold(n, p))
    assert theory.detection_power(rho, n, p) == pytest.approx(observed, abs=0.008)


def test_power_with_millions_of_samples_is_fishers():
    n = 4_000_000
    z = (np.arctanh(0.003) - np.arctanh(theory.screening_threshold(n, 1000))) * np.sqrt(n - 3)
    assert theory.detection_power(0.003, n, 1000) == pytest.approx(stats.norm.cdf(z), abs=1e-4)


@pytest.mark.parametrize("rho", [0.999, 0.6, 0.002])
def test_required_samples_are_the_fewest_that_do(rho):
    n = theory.required_samples(rho, 5000, power=0.9)
    assert theory.detection_power(rho, n - 1, 5000) < 0.9 <= theory.detection_power(rho, n, 5000)
    assert theory.detectable_correlation(n, 5000, power=0.9) <= rho


def test_arguments_broadcast():
    assert theory.detection_power([[0.5], [0.8]], [20, 40, 80], 100).shape == (2, 3)
    assert theory.critical_threshold([20, 40], 100, [[1], [5]]).shape == (2, 2)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: theory.edge_pvalue(1.2, 10), "correlation"),
        (lambda: theory.screening_threshold([10, 3], 10), "n_samples"),
        (lambda: theory.screening_threshold(10, 10, alpha=5), "alpha"),
        (lambda: theory.critical_threshold(10, 10, 10), "min_degree"),
        (lambda: theory.required_samples(0, 10), "No practical number"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
