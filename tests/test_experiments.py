"""Small versions of the published experiments agree with the theory and with the simulators' truth."""

import matplotlib
import matplotlib.pyplot as plt
import pytest

from corrgraph import theory
from examples import design_table, phase_transition, poisson_field


@pytest.fixture
def run(tmp_path):
    def quickly(example):
        table = example.main(tmp_path, quick=True)
        assert plt.imread(tmp_path / f"{example.__name__.split('.')[-1]}.png").std() > 0
        return table

    matplotlib.use("agg")
    yield quickly
    plt.close("all")


def test_simulated_hubs_follow_the_predicted_transition(run):
    table = run(phase_transition)
    gap = (table["simulated"] - table["predicted"]) / table["p"]
    assert gap.abs().max() < 0.15
    assert abs(gap[(table["predicted"] / table["p"]).between(0.1, 0.9)].mean()) < 0.02


def test_designed_screens_reach_their_targets_and_published_ones_fall_short(run):
    table = run(design_table)
    assert table["false_alarms"].mean() == pytest.approx(table["alpha"].mean(), abs=0.04)
    assert table["power"].mean() == pytest.approx(0.8, abs=0.02)
    exact = theory.detection_power(table["published"], table["n_samples"], 1000, table["alpha"])
    assert table["published_power"].mean() == pytest.approx(exact.mean(), abs=0.02)
    assert exact.mean() < 0.7


def test_partial_correlation_recovers_the_grid_that_correlation_floods(run):
    found = run(poisson_field).query("threshold == 'auto'").set_index("screen")
    assert found.loc["PartialCorrelationScreen", "adjacent"] >= 0.98 * (7 * 10 + 8 * 9)
    assert found.loc["PartialCorrelationScreen", "indirect"] <= 1
    assert found.loc["CorrelationScreen", "indirect"] > 1000
