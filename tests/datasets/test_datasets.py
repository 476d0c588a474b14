from functools import partial

import numpy as np
import pytest
from scipy import linalg, sparse

from corrgraph import datasets


def autoregression_covariance(size, coefficients):
    mixing = np.eye(size)
    for j in range(size):
        for lag, coefficient in enumerate(coefficients[:j], start=1):
            mixing[j] += coefficient * mixing[j - lag]
    return mixing @ mixing.T


def coupled_covariance():
    process = autoregression_covariance(4, [0.6])
    return linalg.block_diag(np.kron([[2, 1, 1], [1, 1, 1], [1, 1, 2]], process), 1)


def tree_covariance(size, parents, correlation):
    links = np.zeros((size, size))
    links[list(parents), list(parents.values())] = 1
    steps = sparse.csgraph.shortest_path(links, directed=False)
    return correlation**steps


def field_covariance(n_samples):
    sites = np.array(list(np.ndindex(4, 5)))
    neighbours = np.abs(sites[:, None] - sites).sum(axis=2) == 1
    response = np.linalg.inv(np.eye(20) - neighbours / 4)
    sources = np.zeros((n_samples, 20))
    sources[:, [6, 18]] = np.sqrt(2) * np.sin(np.arange(n_samples)[:, None] * [0.025, 0.02599])
    return response @ (np.eye(20) + np.cov(sources.T, bias=True)) @ response.T


def normalised(matrix):
    return matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))


N = 40_000
MODELS = {
    "banded": (
        partial(datasets.make_banded, N, 9, coefficients=[0.5, -0.3]),
        autoregression_covariance(9, [0.5, -0.3]),
        "partial",
    ),
    "coupled": (
        partial(datasets.make_coupled_blocks, N, 13, coefficients=0.6),
        coupled_covariance(),
        "partial",
    ),
    "multiscale": (
        partial(datasets.make_multiscale, N, 7, branching=3),
        tree_covariance(7, {1: 0, 2: 0, 3: 0, 4: 1, 5: 1, 6: 1}, 0.7),
        "partial",
    ),
    "hubs": (
        partial(datasets.make_hubs, N, 7, n_hubs=2, degree=2),
        tree_covariance(7, {2: 0, 3: 0, 4: 1, 5: 1}, 0.7),
        "partial",
    ),
    "field": (partial(datasets.make_poisson_field, N, (4, 5)), field_covariance(N), "partial"),
    "blocks": (
        partial(datasets.make_block_diagonal, N, 7, block_sizes=[3, 2]),
        linalg.block_diag(0.7 + 0.3 * np.eye(3), 0.7 + 0.3 * np.eye(2), np.eye(2)),
        "marginal",
    ),
    "spikes": (
        partial(datasets.make_spike_in, N, 5, n_pairs=2, correlation=-0.6),
        linalg.block_diag(*[[[1, -0.6], [-0.6, 1]]] * 2, 1),
        "marginal",
    ),
    "moving average": (
        partial(datasets.make_moving_average, N, 6),
        linalg.toeplitz([1, 2 / 3, 1 / 3, 0, 0, 0]),
        "marginal",
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_data_and_graph_match_the_dense_model(name):
    make, covariance, kind = MODELS[name]
    data, graph = make()
    scale = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    np.testing.assert_allclose(np.cov(data.T) / scale, covariance / scale, atol=0.03)

    expected = normalised(covariance) if kind == "marginal" else -normalised(np.linalg.inv(covariance))
    np.fill_diagonal(expected, 0)
    assert isinstance(graph, sparse.csr_array)
    np.testing.assert_allclose(graph.toarray(), expected, atol=1e-10)
    assert graph.nnz == (np.abs(expected) > 1e-10).sum()
    assert (graph != graph.T).nnz == 0


@pytest.mark.parametrize("name", MODELS)
def test_the_seed_decides_the_data(name):
    make = MODELS[name][0]
    assert np.array_equal(make().data, make().data)
    assert not np.array_equal(make().data, make(random_state=1).data)


@pytest.mark.parametrize("name", MODELS)
def test_100000_variables(name):
    make = MODELS[name][0].func
    data, graph = make(3, (250, 400) if name == "field" else 100_000)
    assert data.shape == (3, 100_000) and np.isfinite(data).all()
    assert graph.shape == (100_000, 100_000)


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (datasets.make_banded, {"coefficients": [0.9, 0.5]}, "stable"),
        (datasets.make_banded, {"n_samples": 0}, "n_samples"),
        (datasets.make_hubs, {"n_variables": 20}, "at least 55 variables"),
        (datasets.make_spike_in, {"correlation": 1.2}, "correlation"),
        (datasets.make_block_diagonal, {"correlation": -0.2}, "correlation"),
        (datasets.make_moving_average, {"order": 1.5}, "order"),
        (datasets.make_poisson_field, {"shape": (1, 9)}, "shape"),
        (datasets.make_poisson_field, {"shape": (2.5, 9)}, "shape"),
        (datasets.make_lagged, {"strength": 0.5}, "strength must be under 0.5"),
    ],
)
def test_bad_parameters_are_named(make, arguments, message):
    with pytest.raises(ValueError, match=message):
        make(**arguments)


def test_myoblasts_match_their_sample_sheet():
    expression, samples = datasets.load_myoblasts(), datasets.load_myoblast_samples()
    assert expression.index.equals(samples.index)
    assert np.isfinite(expression.to_numpy()).all()
    assert datasets.example_path().stat().st_size <= 2_000_000
    # Cells stop dividing and start to make muscle myosin once the medium is switched.
    means = expression[["CDK1", "MYH3"]].groupby(samples["hours"]).mean()
    assert means["CDK1"].idxmax() == 0 and means["MYH3"].idxmax() >= 48


def test_sachs_network_names_measured_molecules():
    measurements, network = datasets.load_sachs()
    assert {*network["source"], *network["target"]} == set(measurements.columns)
