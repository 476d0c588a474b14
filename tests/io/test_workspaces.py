"""The files of Stata, SPSS, MATLAB, R and BIOM give back what was saved in them."""

import sys

import biom
import h5py
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import io, sparse

from corrgraph.io import read_file, read_matrix, read_sample_sheet

WRITERS = {
    ".dta": lambda table, path: table.to_stata(path, write_index=False),
    ".sav": pyreadstat.write_sav,
    ".rds": lambda table, path: rdata.write_rds(path, table),
    ".RData": lambda table, path: rdata.write_rda(path, {"note": "x", "study": {"table": table}}),
}
TABLE = pd.DataFrame({"mouse": ["007", "NA", "m3"], "x": [1.5, 2, 0], "y": [3.5, 1, 9]})


@pytest.mark.parametrize("suffix", WRITERS)
@settings(derandomize=True, database=None, deadline=None, max_examples=8)
@given(values=arrays(float, (3, 2), elements=st.floats(-50, 1e9) | st.just(np.nan)))
def test_data_frames(tmp_path_factory, suffix, values):
    path, values[0] = tmp_path_factory.mktemp("frames") / f"t{suffix}", 0.5
    WRITERS[suffix](TABLE.assign(x=values[:, 0], y=values[:, 1]), path)
    matrix = read_matrix(path)
    np.testing.assert_array_equal(matrix, values)
    assert list(matrix.index) == list(read_sample_sheet(path).index) == ["007", "NA", "m3"]


def test_a_matrix_of_r_without_names_may_lie_either_way(tmp_path):
    values = np.arange(12.0).reshape(4, 3)
    rdata.write_rds(tmp_path / "x.rds", values)
    with pytest.raises(ValueError, match=r"(?s)could be in rows.*variables="):
        read_file(tmp_path / "x.rds")
    np.testing.assert_array_equal(read_file(tmp_path / "x.rds", "rows").matrix, values.T)


def test_a_data_frame_of_r_without_row_names_may_lie_either_way(tmp_path):
    ratios = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4))).add_prefix("array")
    rdata.write_rds(tmp_path / "x.rds", ratios)
    with pytest.raises(ValueError, match="could be in rows"):
        read_file(tmp_path / "x.rds")
    rdata.write_rds(tmp_path / "x.rds", ratios.set_axis(list("wxyz"), axis=1))
    assert list(read_file(tmp_path / "x.rds").matrix) == list("wxyz")
    rdata.write_rds(tmp_path / "x.rds", mixed := ratios + np.array([0, 90, 30, 700]))
    np.testing.assert_array_equal(read_file(tmp_path / "x.rds").matrix, mixed)


def test_an_xts_keeps_its_dates(tmp_path):
    returns, days = np.arange(12.0).reshape(6, 2) ** 2 % 7, pd.date_range("2024-03-01", periods=6)
    converter = rdata.conversion.ConverterFromPythonToR()
    attributes = {
        "dim": np.array(returns.shape, np.int32),
        "dimnames": [None, np.array(["bond", "gold"])],
        "index": days.as_unit("s").asi8.astype(float),
        "class": np.array(["xts", "zoo"]),
    }
    stored = converter.convert_to_r_data(returns.ravel("F"))
    stored.object.info.attributes = stored.object.info.object = True
    stored.object.attributes = converter.convert_to_r_attributes(attributes)
    rdata.unparser.unparse_file(tmp_path / "x.rds", stored)
    matrix = read_file(tmp_path / "x.rds").matrix
    assert list(matrix.index) == list(days) and list(matrix) == ["bond", "gold"]
    np.testing.assert_array_equal(matrix, returns)


def test_matlab(tmp_path):
    path, X = tmp_path / "t.mat", np.arange(12.0).reshape(3, 4)
    io.savemat(path, {"few": np.eye(2), "study": {"X": X}, "thin": sparse.csc_array(X[:2, :3])})
    reading = read_file(path)
    np.testing.assert_array_equal(reading.matrix, X)
    assert "'study.X' and left thin, few" in reading.account
    np.testing.assert_array_equal(read_matrix(path, "rows", sheet="thin"), X[:2, :3].T)
    with pytest.raises(ValueError, match=r"no table 'Y'.*study\.X, thin, few"):
        read_matrix(path, sheet="Y")
    io.savemat(path, {"raw": X, "scaled": X / 2})
    with pytest.raises(ValueError, match="several tables: raw, scaled"):
        read_matrix(path)
    path.write_text("gene,a,b\nX,1.5,2\nY,3,1\n")
    assert list(read_matrix(path)) == ["X", "Y"]


def test_matlab_in_hdf5(tmp_path):
    with h5py.File(tmp_path / "t.mat", "w", userblock_size=512) as file:
        file["X"] = np.arange(12.0).reshape(3, 4).T
        file["X"].attrs["MATLAB_class"] = np.bytes_("double")
    with (tmp_path / "t.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    np.testing.assert_array_equal(read_matrix(tmp_path / "t.mat"), np.arange(12.0).reshape(3, 4))


def test_biom(tmp_path):
    taxa = [{"taxonomy": ["Bacteria", name]} for name in "AB"]
    table = biom.Table(np.array([[1, 0, 2], [0, 5, 3]]), ["007", "o2"], list("abc"), taxa)
    (tmp_path / "json.biom").write_text(table.to_json("test"))
    with h5py.File(tmp_path / "hdf5.biom", "w") as file:
        table.to_hdf5(file, "test")
    for name in ("json.biom", "hdf5.biom"):
        reading = read_file(tmp_path / name)
        assert reading.matrix["007"].to_dict() == {"a": 1, "b": 0, "c": 2}
        assert reading.variable_annotations.loc["o2", "taxonomy"] == "Bacteria; B"
    with pytest.raises(ValueError, match="it is JSON"):
        read_file((tmp_path / "json.biom").rename(tmp_path / "t.json"))


@pytest.mark.parametrize("suffix", [*WRITERS, ".mat", ".biom"])
def test_damaged_files(tmp_path, suffix):
    (tmp_path / f"t{suffix}").write_bytes(b"\0\1damaged" * 30)
    with pytest.raises(ValueError, match=f"Cannot read t{suffix}: (it may be damaged|there is no data)"):
        read_file(tmp_path / f"t{suffix}")


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    WRITERS[".rds"](TABLE, tmp_path / "t.rds")
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(ValueError, match=r'pip install "corrgraph\[formats\]"'):
        read_file(tmp_path / "t.rds")


def test_a_10x_feature_outside_ascii(tmp_path):
    parts = {"data": [4], "indices": [0], "indptr": [0, 1], "shape": [1, 1], "barcodes": np.bytes_(["AC"])}
    parts |= {"features/id": np.bytes_(["g"]), "features/name": np.array(["IL-1β".encode()])}
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_group("matrix").update(parts)
    assert read_matrix(tmp_path / "t.h5").loc["AC", "IL-1β"] == 4
