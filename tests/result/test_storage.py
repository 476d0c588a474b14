"""Saved screens open in every later version, and a bad file says what is wrong with it."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import planted_pairs

import corrgraph
from corrgraph._result.storage import HEADER, VERSION

# Written once by each format version, beside the tables that the screens gave then. Never write them again.
KEPT = sorted(Path(__file__).parent.glob("version*/*.corrgraph"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "screen.corrgraph"
    corrgraph.CorrelationScreen().fit(planted_pairs(40, 20, 4, 0.9, np.random.default_rng(0))).save(path)
    return path


def with_header(saved, path, **changes):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, json.dumps(json.loads(data) | changes) if name == HEADER else data)
    return path


def test_every_version_has_its_kept_files():
    assert {path.parent.name for path in KEPT} == {f"version{k + 1}" for k in range(VERSION)}


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_kept_files_open_whole(path):
    screen, then = corrgraph.load(path), pd.read_csv(path.with_suffix(".csv"))
    now = screen.edges()[then.columns]
    pd.testing.assert_frame_equal(now.astype(then.dtypes), then)
    assert type(screen).__name__ == path.stem and screen.summary()["n_edges"] == len(then) > 0
    assert (
        screen.methods()
        and screen.prune(top_k=1).n_edges_
        and screen.nodes()["degree"].sum() == 2 * len(then)
    )


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_kept_files_have_a_backbone_if_their_screen_does(path):
    screen = corrgraph.load(path)
    if hasattr(screen, "backbone"):
        backbone = screen.backbone(1)
        assert ((backbone.degree_ > 0) == (screen.degree_ > 0)).all()
        assert backbone.edges()["specificity"].is_monotonic_decreasing
        if (then := path.with_suffix(".backbone.csv")).exists():
            expected = pd.read_csv(then)["specificity"]
            pd.testing.assert_series_equal(backbone.edges()["specificity"], expected)


def test_a_newer_version_asks_for_an_upgrade(saved, tmp_path):
    with pytest.raises(ValueError, match=r"newer .* Upgrade corrgraph"):
        corrgraph.load(with_header(saved, tmp_path / "newer", version=VERSION + 1))


@pytest.mark.parametrize("name", ["load", "os.system", "__class__"])
def test_a_file_can_name_only_a_screen(saved, tmp_path, name):
    with pytest.raises(ValueError, match="which this corrgraph lacks"):
        corrgraph.load(with_header(saved, tmp_path / "other", screen=name))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(place=st.floats(0, 0.999), cut=st.booleans())
def test_damage_is_reported_or_harmless(saved, place, cut):
    data = bytearray(saved.read_bytes())
    data[at := int(place * len(data))] ^= 0xFF
    (damaged := saved.with_name("damaged")).write_bytes(data[:at] if cut else data)
    try:
        screen = corrgraph.load(damaged)
    except (ValueError, MemoryError) as error:
        assert "damaged" in str(error) or "needs about" in str(error)
    else:
        assert screen.edges().equals(corrgraph.load(saved).edges())
