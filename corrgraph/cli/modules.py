"""The modules of a fitted screen: every variable's membership, the eigengenes, and their traits."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from corrgraph import plot
from corrgraph._data.communities import UNASSIGNED
from corrgraph._export.annotations import annotated
from corrgraph._export.tables import write_csv
from corrgraph.analysis.modules import Modules
from corrgraph.analysis.traits import trait_table
from corrgraph.cli.study import Study
from corrgraph.cli.terminal import progress
from corrgraph.screens.base import Screen

MOST_MODULES = 50  # that get an eigengene; a sparse graph has thousands of communities of two or three


def write_modules(screen: Screen, study: Study, labels: pd.Series, folder: Path) -> list[str]:
    """Write the tables of variables and eigengenes, and of any traits. Returns what to tell the user."""
    progress("Summing up the modules")
    p = study.matrix.shape[1]  # a two-set screen lists its responses after these
    codes = labels.where(labels < MOST_MODULES, UNASSIGNED).to_numpy()[:p]
    modules = Modules.of(codes, study.matrix, study.covariates, screen)
    names = [f"membership_{name}" for name in modules.names]
    memberships = pd.DataFrame(modules.correlations(np.arange(p)), columns=names)
    places = modules.names.get_indexer(pd.Index(codes))
    own = np.c_[memberships, np.full(p, np.nan)][np.arange(p), places]  # NaN for those in no module
    memberships = pd.concat([pd.DataFrame({"membership": own}), memberships], axis=1).round(4)
    nodes = screen.nodes().assign(community=labels.array)
    nodes = pd.concat([nodes, memberships.reindex(range(len(nodes))).set_axis(nodes.index)], axis=1)
    write_csv(annotated(nodes, study.annotations), folder / "variables.csv")
    samples = study.matrix.index.rename(study.matrix.index.name or "sample")
    scores = pd.DataFrame(modules.scores, samples, modules.model.get_feature_names_out())
    write_csv(scores, folder / "eigengenes.csv")
    told = []
    if (count := labels.max() + 1) > MOST_MODULES:
        told.append(
            f"The {MOST_MODULES} largest of {count:,} communities have an eigengene and memberships. "
            "--min-size leaves out the small ones."
        )
    return told if study.traits is None else [*told, _write_traits(screen, study, modules, folder)]


def _write_traits(screen: Screen, study: Study, modules: Modules, folder: Path) -> str:
    from matplotlib import pyplot

    settings = screen._result.settings
    table = trait_table(modules, study.traits, study.groups, settings.control)
    long = table.stack(future_stack=True).sort_values("pvalue", kind="stable")
    write_csv(long, folder / "traits.csv")
    with warnings.catch_warnings(), pyplot.ioff():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = plot.module_traits(table, alpha=settings.alpha).get_figure(root=True)
        assert figure is not None
        figure.savefig(folder / "traits.png", dpi=150)
    pyplot.close(figure)
    found = (long["pvalue_adjusted"] <= settings.alpha).sum()
    return f"Significant links between a module and a trait: {found:,} of {len(long):,}."
