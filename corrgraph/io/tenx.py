"""Cell Ranger's output, as a folder or as one HDF5 file."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from corrgraph.io.delimited import read_lines
from corrgraph.io.names import some
from corrgraph.io.result import Contents
from corrgraph.io.sizes import PER_SPARSE_ENTRY, require_room, require_room_for_hdf5

# Where version 3 and version 2 keep each annotation of the features.
_FEATURE_FIELDS = {
    "gene_id": ("features/id", "genes"),
    "symbol": ("features/name", "gene_names"),
    "feature_type": ("features/feature_type",),
}


def folder_contents(path: Path, encoding: str | None, notes: list[str]) -> Contents:
    """Read a Cell Ranger folder, given the folder or its matrix file."""
    from scipy.io import mminfo, mmread

    matrices = sorted(path.glob("*matrix.mtx*")) if path.is_dir() else [path]
    if len({matrix.name.removesuffix(".gz") for matrix in matrices}) != 1:
        found = f"It holds {some([m.name for m in matrices])}: name one." if matrices else "It holds none."
        raise ValueError(f"a folder is read as 10x output, with one matrix.mtx. {found}")
    matrix = matrices[0]
    prefix = re.sub(r"(matrix)?\.mtx.*", "", matrix.name)  # GEO puts the sample's name before each file's

    def companion(*stems: str) -> list[list[str]]:
        for file in (matrix.with_name(f"{prefix}{stem}.tsv{end}") for stem in stems for end in ("", ".gz")):
            if file.exists():
                lines = filter(str.strip, read_lines(file, encoding, notes))
                return [[cell.strip() for cell in line.split("\t")] for line in lines]
        raise ValueError(
            f"there is no {prefix}{stems[0]}.tsv or .tsv.gz beside {matrix.name} to give the names."
        )

    barcodes = [cells[0] for cells in companion("barcodes")]
    features = pd.DataFrame(companion("features", "genes")).iloc[:, :3]
    features.columns = list(_FEATURE_FIELDS)[: features.shape[1]]
    n_features, n_cells, n_entries = mminfo(matrix)[:3]
    if (n_cells, n_features) != (len(barcodes), len(features)):
        raise ValueError(
            f"{matrix.name} has {n_features:,} features of {n_cells:,} cells, "
            f"but the files beside it name {len(features):,} and {len(barcodes):,}."
        )
    require_room(matrix, PER_SPARSE_ENTRY * n_entries)
    return _contents(mmread(matrix).T, barcodes, features, notes)


def hdf5_contents(path: Path, notes: list[str]) -> Contents:
    """Read a feature_bc_matrix.h5. Version 2 has a matrix for each genome."""
    import h5py

    require_room_for_hdf5(path)
    with h5py.File(path) as file:
        groups = [item for item in file.values() if isinstance(item, h5py.Group) and "barcodes" in item]
        if not groups:
            raise ValueError(
                f"an .h5 file is read as a 10x matrix, but this one holds {some(list(file), 8)}."
            )
        barcodes = _text(groups[0]["barcodes"])
        if any(_text(group["barcodes"]) != barcodes for group in groups[1:]):
            raise ValueError(f"its genomes have different cells: {some([group.name for group in groups])}.")
        matrices = list(map(_counts, groups))
        features = pd.concat(map(_features, groups))
    return _contents(sparse.hstack(matrices), barcodes, features, notes)


def _text(dataset: Any) -> list[str]:
    return list(dataset.asstr("utf-8")[:])  # Cell Ranger declares ASCII, whatever the names hold


def _counts(group: Any) -> sparse.csr_array:
    """Cells by features."""
    parts = group["data"][:], group["indices"][:], group["indptr"][:]
    counts = sparse.csr_array(parts, group["shape"][:][::-1])
    counts.check_format()  # a damaged index would crash the conversion
    return counts


def _features(group: Any) -> pd.DataFrame:
    places = ((name, place) for name, places in _FEATURE_FIELDS.items() for place in places)
    return pd.DataFrame({name: _text(group[place]) for name, place in places if place in group})


def _contents(counts: Any, barcodes: list[str], features: pd.DataFrame, notes: list[str]) -> Contents:
    if "feature_type" in features and features["feature_type"].nunique() > 1:
        notes.append(f"The variables are of several types: {some(features['feature_type'].unique())}.")
    features.index = pd.Index(features.get("symbol", features["gene_id"])).rename(None)
    return Contents(sparse.csc_array(counts), pd.DataFrame(index=barcodes), features, "rows")
