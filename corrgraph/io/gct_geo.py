"""GCT files and GEO series matrices: text that says for itself where its numbers and annotations are."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from corrgraph._names import told_apart
from corrgraph.io.delimited import split_lines, text_grid
from corrgraph.io.grid import CELL_BREAK, Grid, make_grid
from corrgraph.io.numerals import BLANK
from corrgraph.io.options import Options
from corrgraph.io.result import Contents

_NO_ANNOTATION = ["-666"]  # the Connectivity Map's code for a gap
_GEO_BEGIN, _GEO_END = "!series_matrix_table_begin", "!series_matrix_table_end"


def is_gct(lines: list[str]) -> bool:
    return bool(re.fullmatch(r'"?#1\.[23]"?[\s,;]*', lines[0]))


def is_geo(lines: list[str]) -> bool:
    return lines[0].lstrip('"').startswith("!Series_")


def gct_contents(lines: list[str], options: Options) -> Contents:
    sizes = [int(size) for size in re.findall(r"\d+", "".join(lines[1:2]))]
    if len(sizes) not in (2, 4):
        raise ValueError("the second line of a GCT file should give its numbers of rows and columns.")
    n_variables, n_samples, n_variable_fields, n_sample_fields = (*sizes, 1, 0)[:4]
    grid = text_grid(lines[2:], options, start=2)
    contents = _genes_in_rows(grid, n_variable_fields, n_sample_fields)
    n_found = len(contents.variables) + options.excerpt.n_unread
    if (len(contents.samples), n_found) != (n_samples, n_variables):
        raise ValueError(
            f"its second line promises {n_variables:,} variables of {n_samples:,} samples, but it holds "
            f"{n_found:,} of {len(contents.samples):,}. Is it cut short, or was it edited?"
        )
    return contents


def geo_contents(lines: list[str], options: Options) -> Contents:
    marks = [k for k, line in enumerate(lines) if line.lstrip('"').startswith((_GEO_BEGIN, _GEO_END))]
    if len(marks) != 2:
        raise ValueError(f"it has no table between {_GEO_BEGIN} and {_GEO_END}. Is it cut short?")
    begin, end = marks
    if end - begin < 3:
        raise ValueError(
            "this GEO series matrix has no data rows. For sequencing studies GEO keeps the values in the "
            "series' supplementary files; read one of those."
        )
    contents = _genes_in_rows(text_grid(lines[begin + 1 : end], options, start=begin + 1), 0, 0)
    n_samples = len(contents.samples)
    fields = list(_sample_fields(lines[:begin], n_samples))
    if fields:
        grid = make_grid(enumerate(CELL_BREAK.join([name, *cells]) for name, cells in fields), ".")
        for row, name in enumerate(told_apart(name for name, _ in fields)):
            contents.samples[name] = grid.annotation(row, np.arange(n_samples) + 1)
    return contents


def _sample_fields(lines: list[str], n_samples: int) -> Iterator[tuple[str, list[str]]]:
    """The name and cells of each characteristic, such as "age: 52", and then of the samples' other lines."""
    others, met = [], Counter[tuple[str, int]]()
    traits: dict[tuple[str, int], list[str]] = defaultdict(lambda: [""] * n_samples)
    for _, row in split_lines([line for line in lines if "!Sample_" in line[:9]], "\t"):
        name, *cells = row.split(CELL_BREAK)
        name, cells = name.removeprefix("!Sample_"), (cells + [""] * n_samples)[:n_samples]
        if not name.startswith("characteristics"):
            others.append((name, cells))
            continue
        # One line may hold different traits for different samples, and a sample may have a trait twice.
        for sample, cell in enumerate(cells):
            trait, colon, value = f"{cell} ".partition(": ")
            trait, value = (trait + " (ch2)" * name.endswith("ch2"), value) if colon else (name, cell)
            if value.strip():
                traits[trait, met[trait, sample]][sample] = value
                met[trait, sample] += 1
    yield from ((trait, cells) for (trait, _), cells in traits.items())
    yield from others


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
    values, grid = grid.values[np.ix_(rows, columns)].T, grid.with_gaps(_NO_ANNOTATION)
    variables = grid.annotations(rows, variable_fields, told_apart(grid.cells(0, variable_fields)))
    variables.index = pd.Index(grid.cells(rows, 0), name=grid.cells(0, 0)[0])
    fields = zip(told_apart(grid.cells(sample_fields, 0)), sample_fields, strict=True)
    annotations = {name: grid.annotation(row, columns) for name, row in fields}
    samples = pd.DataFrame(annotations, grid.cells(0, columns))
    return Contents(values, samples, variables, "rows")
