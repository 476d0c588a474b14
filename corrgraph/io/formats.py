"""Formats that say for themselves where the numbers, names and annotations are."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph.io.grid import BLANK, Grid, make_grid
from corrgraph.io.reading import Contents, some, told_apart
from corrgraph.io.sizes import PER_SPARSE_ENTRY, require_room, require_room_for_h5ad
from corrgraph.io.sources import read_lines, split_lines, text_grid

_GEO_BEGIN, _GEO_END = "!series_matrix_table_begin", "!series_matrix_table_end"


def is_gct(lines: list[str]) -> bool:
    return bool(re.fullmatch(r'"?#1\.[23]"?[\s,;]*', lines[0]))


def is_geo(lines: list[str]) -> bool:
    return lines[0].lstrip('"').startswith("!Series_")


def gct_contents(lines: list[str], decimal: str | None) -> Contents:
    sizes = [int(size) for size in re.findall(r"\d+", "".join(lines[1:2]))]
    if len(sizes) not in (2, 4):
        raise ValueError("the second line of a GCT file should give its numbers of rows and columns.")
    n_variables, n_samples, n_variable_fields, n_sample_fields = (*sizes, 1, 0)[:4]
    grid = text_grid(lines[2:], decimal, start=2)
    contents = _genes_in_rows(grid, n_variable_fields, n_sample_fields)
    if contents.values.shape != (n_samples, n_variables):
        raise ValueError(
            f"its second line promises {n_variables:,} variables of {n_samples:,} samples, but it holds "
            f"{len(contents.variables):,} of {len(contents.samples):,}. Is it cut short, or was it edited?"
        )
    return contents


def geo_contents(lines: list[str], decimal: str | None) -> Contents:
    marks = [k for k, line in enumerate(lines) if line.lstrip('"').startswith((_GEO_BEGIN, _GEO_END))]
    if len(marks) != 2:
        raise ValueError(f"it has no table between {_GEO_BEGIN} and {_GEO_END}. Is it cut short?")
    begin, end = marks
    if end - begin < 3:
        raise ValueError(
            "this GEO series matrix has no data rows. For sequencing studies GEO keeps the values in the "
            "series' supplementary files; read one of those."
        )
    contents = _genes_in_rows(text_grid(lines[begin + 1 : end], decimal, start=begin + 1), 0, 0)
    n_samples = len(contents.samples)
    fields: list[tuple[str, list[str]]] = []
    traits: dict[str, list[str]] = defaultdict(lambda: [""] * n_samples)
    for _, (name, *cells) in split_lines([line for line in lines[:begin] if "!Sample_" in line[:9]], "\t"):
        cells = (cells + [""] * n_samples)[:n_samples]
        if name.startswith("!Sample_characteristics") and all(": " in cell for cell in cells if cell):
            # One line may hold different traits for different samples. The second channel's are its own.
            for sample, cell in enumerate(cells):
                trait, _, value = cell.partition(": ")
                if value:
                    traits[trait + (" (ch2)" if name.endswith("ch2") else "")][sample] = value
        else:
            fields.append((name.removeprefix("!Sample_"), cells))
    fields = [*traits.items(), *fields]
    if fields:
        grid = make_grid(enumerate([name, *cells] for name, cells in fields), ".")
        for row, name in enumerate(told_apart(name for name, _ in fields)):
            contents.samples[name] = grid.annotation(row, np.arange(n_samples) + 1)
    return contents


def _genes_in_rows(grid: Grid, n_variable_fields: int, n_sample_fields: int) -> Contents:
    """A header, rows that annotate the samples, then one row a variable: its name, annotations and values."""
    width = np.flatnonzero((grid.kinds != BLANK).any(axis=0))[-1] + 1
    if (short := np.flatnonzero(grid.widths < width)).size:
        row = short[0]
        raise ValueError(
            f"row {grid.row_numbers[row]} has {grid.widths[row]:,} cells where others have {width:,}."
        )
    sample_fields, rows = np.split(np.arange(1, len(grid.kinds)), [n_sample_fields])
    variable_fields, columns = np.split(np.arange(1, width), [n_variable_fields])
    grid.require_numbers(rows, columns, 0, "")
    variables = grid.annotations(rows, variable_fields, told_apart(grid.cells(0, variable_fields)))
    variables.index = pd.Index(grid.cells(rows, 0), name=grid.cells(0, 0)[0])
    fields = zip(told_apart(grid.cells(sample_fields, 0)), sample_fields, strict=True)
    samples = pd.DataFrame(
        {name: grid.annotation(row, columns) for name, row in fields}, grid.cells(0, columns)
    )
    return Contents(grid.values[np.ix_(rows, columns)].T, samples, variables, "rows")


def tenx_contents(path: Path, notes: list[str]) -> Contents:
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
                return [line.split("\t") for line in read_lines(file, notes) if line.strip()]
        raise ValueError(
            f"there is no {prefix}{stems[0]}.tsv or .tsv.gz beside {matrix.name} to give the names."
        )

    barcodes = [cells[0] for cells in companion("barcodes")]
    features = pd.DataFrame(companion("features", "genes")).iloc[:, :3]
    features.columns = ["gene_id", "symbol", "feature_type"][: features.shape[1]]
    require_room(matrix, PER_SPARSE_ENTRY * mminfo(matrix)[2])
    values = sparse.csc_array(mmread(matrix).T)
    if values.shape != (len(barcodes), len(features)):
        raise ValueError(
            f"{matrix.name} has {values.shape[1]:,} features of {values.shape[0]:,} cells, "
            f"but the files beside it name {len(features):,} and {len(barcodes):,}."
        )
    if "feature_type" in features and features["feature_type"].nunique() > 1:
        notes.append(f"The variables are of several types: {some(features['feature_type'].unique())}.")
    features.index = pd.Index(features.get("symbol", features["gene_id"])).rename(None)
    return Contents(values, pd.DataFrame(index=barcodes), features, "rows")


def h5ad_contents(path: Path, layer: str | None, notes: list[str]) -> Contents:
    try:
        import anndata
    except ImportError:
        raise ValueError('reading .h5ad files needs anndata: pip install "corrgraph[all]".') from None

    require_room_for_h5ad(path)
    data = anndata.read_h5ad(path)
    layers = [name for name in data.layers if name is not None]
    values = data.X if layer is None else data.layers.get(layer)
    if values is None:
        known = f"Its layers are {some(layers, 12)}" if layers else "It has no layers"
        raise ValueError(f"there is no {'X' if layer is None else f'layer {layer!r}'} in it. {known}.")
    if layer is not None:
        notes.append(f"Took layer {layer!r}.")
    elif layers:
        notes.append(f"Took X and left the layers {some(layers)}; choose with layer= or --layer.")
    return Contents(values, data.obs, data.var, "columns")


def npy_contents(path: Path, variables: str) -> Contents:
    require_room(path, 1.25 * path.stat().st_size)
    values = np.load(path, allow_pickle=False)
    if values.ndim != 2 or values.dtype.kind not in "fiub":
        raise ValueError(
            f"it holds a {values.ndim}-dimensional array of {values.dtype}, not a table of numbers."
        )
    values = values.T if variables == "rows" else values
    samples, names = (pd.DataFrame(index=range(size)) for size in values.shape)
    if variables == "auto":
        return Contents(values, samples, names, "columns", "the rows have no labels")
    return Contents(values, samples, names, variables, "you said so")
