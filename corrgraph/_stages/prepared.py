"""Scores that are ready to scan, with the record of how they were made."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrgraph._adjust.adjustment import Adjustment
from corrgraph._adjust.examination import sample_size
from corrgraph._adjust.findings import Check, Fault, Finding
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._data.design import Design
from corrgraph._data.table import Data, Normalisation
from corrgraph._inference.pairs import GuardedNull, NullTerms, PairTest
from corrgraph._memory import require_memory
from corrgraph._scan import Block, Loadable
from corrgraph._scan.blocks import Blocks
from corrgraph._scan.sparse import at_hand
from corrgraph._scores.matrix import Matrix
from corrgraph._stages.scoring import Scoring
from corrgraph._workers import Workers

NORMALISED = (Fault.DEPTH, Fault.COMPOSITION, Fault.CENTRED_ROWS, Fault.QUANTILES, Fault.FLOOR)


def mean_inflation(null_terms: NullTerms, null: GuardedNull) -> float:
    """The factor by which the guards raise the null variance of a pair of average variables."""
    parts = np.split(null_terms.profile.mean(0), null.bounds[1:-1])
    return float(np.prod([1 + part @ part for part in parts]))


class SampledVariables(NamedTuple):
    """The sampled variables, one to a row. They are kept to show what each step did."""

    values: Floats
    sides: Indices
    set_sizes: Indices  # of all usable variables, in the first set and in any second
    raw: Floats | None  # before normalising, if that changed them
    induced: Floats | None
    normalised: bool

    @classmethod
    def of(
        cls, data: Data, design: Design, order: Indices, sides: Indices, induced: Floats | None
    ) -> "SampledVariables":
        """Take the first variables in `order`, which lists all usable ones."""
        record, raw = data.normalisation or Normalisation(), None
        nodes, sizes = order[: sample_size(len(design.covariates))], np.bincount(sides[order], minlength=2)
        values = Matrix(data.values, design.rows).take(nodes)
        if record.raw:
            raw, first = values.copy(), 0
            for table in record.raw:
                own = (nodes >= first) & (nodes < first + table.shape[1])
                raw[own], first = Matrix(table, design.rows).take(nodes[own] - first), first + table.shape[1]
        acted = any(finding.fault in NORMALISED for finding in record.findings)
        return cls(values, sides[nodes], sizes, raw, None if induced is None else induced[nodes], acted)


@dataclass(frozen=True, eq=False)
class Prepared:
    """Scores in blocks, whose nodes are column positions, and the test that suits them."""

    blocks: list[Loadable]  # those that are scanned
    adjusted: list[Loadable]  # the same, unless a screen has inverted those
    test: PairTest
    scoring: Scoring
    adjustment: Adjustment | None  # None where the data was not examined
    workers: Workers
    sampled: SampledVariables
    n_rows: int  # of X, in use or not
    n_variables: int
    n_missing: int
    data: Data  # for its labels; the values are not kept
    checks: tuple[Check, ...]  # of the normalisation and the guards
    findings: tuple[Finding, ...]
    n_sums: int  # how many sums of the variables were regressed out: size factors and components

    @property
    def design(self) -> Design:
        return self.scoring.design

    @property
    def acting(self) -> Adjustment | None:
        """The adjustment, unless the Gaussian theory applies as it is."""
        return None if self.test.guarded is None else self.adjustment

    @property
    def groups(self) -> Indices | None:
        """Each row's group, as the user declared it or as replicates were found."""
        return self.design.groups if self.adjustment is None else self.adjustment.groups

    @property
    def tail_factor(self) -> float:
        return 1.0 if self.test.guarded is None else self.test.guarded.tail_factor

    def has_found(self, *faults: Fault) -> bool:
        """Whether any of these faults was found."""
        return any(finding.fault in faults for finding in self.findings)

    @property
    def steps_taken(self) -> tuple[str, ...]:
        """The steps that changed the scores or their null, in order."""
        steps = ["normalization"] * self.sampled.normalised
        if self.acting is not None:
            return (*steps, *(stage.step for stage in self.acting.stages if stage.acts))
        steps += ["covariates"] * bool(self.design.covariates.shape[1])
        return (*steps, *["factors"] * bool(self.scoring.factors))

    @property
    def shows_series(self) -> bool:
        """Whether most variables have memory, of their own or from a filter."""
        return self.has_found(Fault.SERIAL, Fault.FILTERED)

    @property
    def removed(self) -> Floats:
        """An orthonormal basis of all that was projected out of the tested scores."""
        return self.scoring.plain_removed if self.acting is None else self.acting.removed

    @property
    def largest_block(self) -> Any:
        """A block that stands for typical variables. A sparse one is not made dense."""
        return at_hand(max(self.blocks, key=lambda block: len(block.nodes)))

    @cached_property
    def inflation(self) -> float:
        """How many times the null variance of an average pair exceeds that of independent, equal samples."""
        null = self.test.guarded
        return 1.0 if null is None else mean_inflation(self.largest_block.null_terms, null)

    @property
    def n_effective_samples(self) -> float:
        """The effective sample size of the scanned correlation, for an average pair without gaps."""
        test, dof = self.test, self.test.n_samples - 1 - self.test.dof_used
        if test.separate or test.guarded is None:
            return 1 + dof
        own = float(np.sqrt(self.largest_block.null_terms.own_dof).mean()) ** 2
        return 1 + max(dof - own, 1) / self.inflation

    @property
    def cost_of_given(self) -> float:
        """The rows that conditioning on one variable uses up: one, or up to a group's if rows are alike."""
        most = np.inf if self.groups is None else np.bincount(self.groups).mean()
        # Regression takes more than its share from between the groups: in simulations, twice the excess.
        return max(min(2 * self.inflation - 1, most), self.inflation)

    def adjusted_values(self) -> pd.DataFrame:
        """The scores as a table like X, at unit variance. What has no score is NaN."""
        data, rows = self.data, self.design.rows
        require_memory(8 * self.n_rows * self.n_variables, "Holding the adjusted data")
        places = np.arange(self.n_rows) if data.order is None else data.order
        places = places if rows is None else places[rows]
        values = np.full((self.n_variables, self.n_rows), np.nan)
        for block in (source.load() for source in self.adjusted):
            scaled = block.units * np.sqrt(block.mask.sum(1, keepdims=True) - 1)
            values[np.ix_(block.nodes, places)] = np.where(block.mask, scaled, np.nan)
        return pd.DataFrame(values.T, data.index_as_given, data.names, copy=False)

    @property
    def n_usable(self) -> int:
        return sum(len(block.nodes) for block in self.blocks)


@dataclass(frozen=True, eq=False)
class TestedView:
    """A block with its adjusted scores in the place of the reported ones."""

    source: Loadable

    @property
    def nodes(self) -> Indices:
        return self.source.nodes

    def load(self) -> Block:
        block = self.source.load()
        if block.null_terms is None or block.null_terms.units is block.units:
            return block
        return Block(block.nodes, block.null_terms.units.astype(float), block.present)

    def take(self, rows: Array) -> Block:
        return TestedView(self.source.take(rows)).load()


@dataclass(frozen=True, eq=False)
class Gathered:
    """The scanned scores of some variables and their null terms, by row rather than by block."""

    row: Array  # each node's row, or -1; an extra last entry maps the padding -1 to itself
    units: Floats
    present: Mask | None
    null_terms: NullTerms | None

    @classmethod
    def of(cls, blocks: Blocks, wanted: Mask, n_samples: int) -> "Gathered":
        """The scores of the nodes that are True in `wanted`."""
        row = np.append(np.where(wanted, np.cumsum(wanted) - 1, -1), -1).astype(np.int32)
        count = int(wanted.sum())
        units, present, null_terms = np.empty((count, n_samples)), None, None

        def room(own: Array, block: Block) -> Array:
            return units if own is block.units else np.empty((count, *own.shape[1:]), own.dtype)

        for source in blocks:
            if not (chosen := wanted[source.nodes]).any():
                continue
            block, rows = source.load(), row[source.nodes[chosen]]
            units[rows] = block.units[chosen]
            if block.present is not None:
                present = np.ones(units.shape, bool) if present is None else present
                present[rows] = block.present[chosen]
            if block.null_terms is not None:
                null_terms = null_terms or NullTerms(*(room(own, block) for own in block.null_terms))
                for whole, part in zip(null_terms, block.null_terms, strict=True):
                    whole[rows] = part[chosen]
        return cls(row, units, present, null_terms)

    @property
    def tested(self) -> Array:
        return self.units if self.null_terms is None else self.null_terms.units
