"""One network of a run: its screen, its modules and its files."""

import shutil
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import corrgraph
from corrgraph import analysis, plot, report
from corrgraph._base import MIN_SAMPLES
from corrgraph._data.communities import UNASSIGNED
from corrgraph._data.settings import check
from corrgraph._export.annotations import annotated
from corrgraph._export.tables import write_csv
from corrgraph._memory import require_memory
from corrgraph._messages import counted
from corrgraph._progress import waiting
from corrgraph._result.result import Ability
from corrgraph._text.adjustments import preprocessing_sentences
from corrgraph._text.wording import module_methods
from corrgraph._workers import one_blas_thread
from corrgraph.analysis.gene_sets import named_by
from corrgraph.analysis.modules import Modules
from corrgraph.cli.folder import write_summary
from corrgraph.cli.job import Job, spelt
from corrgraph.cli.study import Study
from corrgraph.cli.terminal import Account, say
from corrgraph.cli.transforms import transformed
from corrgraph.io.names import some
from corrgraph.screens.base import Screen

RESULTS = ("edges.csv", "hubs.csv", "modules.csv", "graph.gexf", "report.html", "screen.corrgraph")
OWN_TABLES = ("windows", "changes", "offsets", "subgraphs")  # a screen that has such a method gets its file
MEMORY_PER_EDGE = 120  # bytes, beyond the fitted screen's own
SAVED_PER_EDGE, LISTED_PER_EDGE = 35, 85  # bytes of the saved screen, and of edges.csv without the two names
MOST_LISTED = 1_000_000  # edges; about the rows that a spreadsheet can hold
# A sparse graph has thousands of communities of two or three. The largest few always have an eigengene and a
# column of memberships. Further ones have an eigengene if they are sizeable.
LARGEST_MODULES, SIZEABLE, MOST_MODULES = 50, 20, 500
N_HUBS = 10  # of each module, in modules.csv


def estimator(job: Job) -> Screen:
    """The job's screen, unfitted but with its parameters checked."""
    screen = getattr(corrgraph, job.screen)()
    if foreign := [name for name in job.parameters if name not in screen.get_params()]:
        raise ValueError(f"{spelt(foreign[0])} does not apply to a {job.screen}.")
    screen.set_params(**job.parameters).checked_settings()
    if job.confidence is not None:
        check(confidence=job.confidence)
    for option, ability in {"confidence": Ability.SIGNED, "adjusted": Ability.ADJUSTED}.items():
        if getattr(job, option) and not screen.can(ability):
            raise ValueError(f"--{option} does not apply to a {job.screen}.")
    return screen


def file_names(job: Job) -> list[str]:
    """The files that each network of the job gets."""
    screen = estimator(job)
    tables = [name for name in OWN_TABLES if hasattr(screen, name)] + [*job.given("adjusted", "connectomes")]
    tables += ["variables", "eigengenes"] * (not job.given("nodes", "correlations"))
    tables += ["enrichment"] * bool(job.gene_sets) + ["traits"] * bool(job.traits)
    return [*(f"{name}.csv" for name in tables), *["traits.png"] * bool(job.traits), *RESULTS, "summary.json"]


@waiting("Screening")
def fit(job: Job, study: Study) -> Screen:
    if job.correlations is not None:
        return estimator(job).fit_correlation(study.matrix, job.correlations)
    n, p = study.data.values.shape
    least = 2 if study.responses is None else 1
    if n < MIN_SAMPLES or p < least:
        raise ValueError(
            f"A screen needs at least {MIN_SAMPLES} samples and {counted(least, 'variable')}, "
            f"but there are {counted(n, 'sample')} of {counted(p, 'variable')}."
        )
    second = study.condition if study.responses is None else study.responses
    if job.nodes is not None and job.nodes not in study.annotations:
        known = some(study.annotations.columns, 12) or "none"
        raise ValueError(f"--nodes: the variables have no annotation {job.nodes!r}. They have {known}.")
    own = {"covariates": study.covariates, "groups": study.groups}
    own |= {} if job.nodes is None else {"nodes": study.annotations[job.nodes]}
    return estimator(job).fit(study.data, second, **own)


def _write_csv(table: pd.DataFrame, path: Path, index: bool = True) -> None:
    """With any lists of names as text."""
    lists = table.columns.intersection(["variables", "stopped", "members", "hubs"])
    texts = {column: ["; ".join(map(str, names)) for names in table[column]] for column in lists}
    write_csv(table.assign(**texts), path, index=index)


class Network:
    """The screen of a study, which is fitted at once. `tell` has what the user was told of its data."""

    def __init__(self, job: Job, study: Study, tell: Account) -> None:
        self.job, self.study, self.tell = job, transformed(study, job), tell
        tell(*preprocessing_sentences(self.study.having(subset=None).data.preprocessing))
        self.screen = fit(job, self.study)
        self.settings = self.screen.result_.settings
        say(f"\n{self.screen.summary()}\n")
        self.findings: dict[str, Any] = {}  # the tables that the report shows with the modules

    def write(self, folder: Path, title: str, record: dict[str, Any]) -> None:
        """Write the files. `record` is added to summary.json."""
        job, screen, self.folder = self.job, self.screen, folder
        self.annotations = self.study.annotations if job.nodes is None else pd.DataFrame()
        record = record | ({"audit": self._audit()} if job.audit else {})
        self._choose_edges()
        self._write_own_tables()
        with one_blas_thread(), self._meanwhile(self._write_edges):
            labels = self._find_modules()
            with self._meanwhile(self._sum_up_modules):
                self._draw(labels)
        if job.traits:
            self._write_traits()
        count, sets = int(self.labels["community"].max()) + 1, job.gene_sets.name if job.gene_sets else None
        control, on_backbone = self.settings.control, screen.can(Ability.BACKBONE)
        later = module_methods(count, on_backbone, sets, job.traits, control, **job.clustering)
        later = later if screen.n_edges_ else []
        with self._meanwhile(self._write_memberships):
            self._write_report(title, later)
        record |= {
            "reading": self.tell,
            "graph": self.drawing.note,
            "n_edges_listed": self.listed.n_edges_,
            "methods": screen.wording().methods(later),
            "diagnostics": screen.diagnostics().to_dict("records"),
            "steps": screen.steps().reset_index().to_dict("records"),
            "settings": screen.get_params(),
        }
        write_summary(folder, screen.summary().to_dict() | record)

    @contextmanager
    def _meanwhile(self, work: Callable[[], None]) -> Iterator[None]:
        """Do the work on another thread while the block runs. An error waits for it, as it writes files."""
        with ThreadPoolExecutor(1) as pool:
            task = pool.submit(copy_context().run, work)
            if self.job.n_jobs == 1:
                task.result()
            yield
            task.result()

    def _audit(self) -> dict[str, list[Any]]:
        runs, alpha = self.screen.audit(self.study.data), self.settings.alpha
        kind = "hub" if self.settings.min_degree > 1 else "edge"
        counts = runs[f"n_{kind}s"]
        self.tell(
            f"Audit: {(counts > 0).sum()} of {len(runs)} copies of the data with its links broken had any "
            f"{kind}, and the mean was {counts.mean():,.3g}. "
            f"At --alpha {alpha:g}, about {alpha * len(runs):.2g} should have any."
        )
        return runs.to_dict("list")

    @waiting("Choosing the edges")
    def _choose_edges(self) -> None:
        """Those of edges.csv. Results that would not fit in memory or on the disk are refused."""
        screen, n_edges = self.screen, self.screen.n_edges_
        work, advice = f"Writing {n_edges:,} edges", "Keep the strongest with --max-edges."
        require_memory(MEMORY_PER_EDGE * n_edges, work, advice)
        self.listed = screen.backbone() if n_edges > MOST_LISTED and screen.can(Ability.BACKBONE) else screen
        of_names = self.listed.degree_ @ screen.variables_.astype(str).str.len().to_numpy()
        needed = SAVED_PER_EDGE * n_edges + LISTED_PER_EDGE * self.listed.n_edges_ + of_names
        if needed > (free := shutil.disk_usage(self.folder).free):
            room = f"about {needed / 1e6:,.0f} MB of disk, and {free / 1e6:,.0f} MB is free"
            raise OSError(f"{work} needs {room}. {advice}")
        if self.listed is not screen:
            self.tell(
                f"edges.csv has the backbone: the {self.listed.n_edges_:,} edges that are among the most "
                f"specific of either end. screen.corrgraph has all {n_edges:,}, for corrgraph.load in Python."
            )

    def _write_by_sample(self, table: pd.DataFrame, name: str) -> None:
        samples = self.study.samples.index
        write_csv(table.set_axis(samples.rename(samples.name or "sample")), self.folder / name)

    @waiting("Writing the tables")
    def _write_own_tables(self) -> None:
        """Those that only some screens and options have."""
        job, screen, study = self.job, self.screen, self.study
        for name in (name for name in OWN_TABLES if hasattr(screen, name)):
            table = pd.DataFrame(getattr(screen, name)())
            _write_csv(table, self.folder / f"{name}.csv", index=table.index.name is not None)
        if job.adjusted:
            self._write_by_sample(screen.adjusted(), "adjusted.csv")
        if job.connectomes:  # a row for each group, or for each of its conditions
            rows = study.samples.groupby(study.series, observed=True, sort=False).indices
            parts = [study.take(own) for own in rows.values()]
            confounds = None if study.covariates is None else [part.covariates for part in parts]
            model = analysis.Connectomes("partial" if job.partial else "correlation", screen=screen)
            values = model.fit_transform([part.matrix for part in parts], covariates=confounds)
            table = pd.DataFrame(values, pd.Index(list(rows)), model.get_feature_names_out())
            names = [*job.given("groups", "condition").values()]
            write_csv(table.rename_axis(names), self.folder / "connectomes.csv")

    @waiting("Writing the edges")
    def _write_edges(self) -> None:
        self.screen.save(self.folder / "screen.corrgraph")
        if self.job.confidence is None:
            self.listed.write(self.folder / "edges.csv")
        else:
            write_csv(self.listed.edges(self.job.confidence), self.folder / "edges.csv", index=False)

    @waiting("Finding modules")
    def _find_modules(self) -> pd.Series:
        """Each variable's module as it is shown: by name where there are gene sets, else by number."""
        numbers = analysis.communities(self.screen, **self.job.clustering)
        self.labels, self.names = numbers.to_frame(), dict[int, str]()
        if self.study.gene_sets is None:
            return numbers
        table = analysis.enrichment(numbers, self.study.gene_sets, control=self.settings.control)
        table = table[table["pvalue_adjusted"] <= self.settings.alpha]
        _write_csv(table, self.folder / "enrichment.csv", index=False)
        self.tell(
            f"Modules that are enriched for a gene set, and named after it: {table['community'].nunique():,} "
            f"of {numbers.max() + 1:,}. They are enriched for {counted(table['set'].nunique(), 'set')}."
        )
        named = self.labels["community_name"] = named_by(numbers, table)
        self.names = dict(enumerate(named.cat.categories))
        self.findings["enrichment"] = table.assign(community=table["community"].map(self.names))
        return named

    def _with_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table by module, with any names of the modules in its first column."""
        if self.study.gene_sets is not None:
            table.insert(0, "community_name", table.index.get_level_values(0).map(self.names))
        return table

    @waiting("Summing up the modules")
    def _sum_up_modules(self) -> None:
        """Find the eigengenes and every variable's memberships, if each node has a column of samples."""
        if self.job.given("nodes", "correlations"):
            return
        data, numbers = self.study.data, self.labels["community"]
        sizes = np.bincount(numbers[numbers >= 0])
        n_summed = int(np.clip(np.count_nonzero(sizes >= SIZEABLE), LARGEST_MODULES, MOST_MODULES))
        # A two-set screen lists its responses last.
        codes = numbers.where(numbers < n_summed, UNASSIGNED).iloc[: len(data.names)]
        self.summed = Modules(codes.to_numpy(), data, self.study.covariates, self.screen)
        table = self.summed.membership().set_axis(codes.index)
        places, own = table.columns.get_indexer(codes), pd.Series(np.nan, codes.index, name="membership")
        own.iloc[places >= 0] = table.to_numpy()[places >= 0, places[places >= 0]]
        self.findings["membership"] = own
        self.memberships = pd.concat([own, table.iloc[:, :LARGEST_MODULES].add_prefix("membership_")], axis=1)
        scores = pd.DataFrame(self.summed.scores, columns=self.summed.model.get_feature_names_out())
        self._write_by_sample(scores, "eigengenes.csv")
        if len(sizes) > LARGEST_MODULES:
            self.tell(
                f"The {n_summed} largest of {len(sizes):,} communities have an eigengene, and "
                f"{LARGEST_MODULES} a column of memberships. --min-size leaves out the small ones."
            )

    @waiting("Writing the memberships")
    def _write_memberships(self) -> None:
        if "membership" in self.findings:
            table = self.screen.nodes().join([self.labels, self.memberships.round(4)])
            write_csv(annotated(table, self.annotations), self.folder / "variables.csv")

    @waiting("Laying out the graph")
    def _draw(self, labels: pd.Series) -> None:
        """Write the file for Gephi, and the tables of hubs and of modules."""
        screen = self.screen
        self.drawing = plot.arrange(screen, labels, random_state=screen.random_state)
        plot.write_gephi(screen, self.folder / "graph.gexf", self.annotations, drawing=self.drawing)
        self.hubs = screen.hubs().join(self.labels)
        hubs = annotated(screen.nodes().join(self.labels), self.annotations).reindex(self.hubs.index)
        write_csv(hubs, self.folder / "hubs.csv")
        partition = self.drawing.partition
        foremost = [screen.variables_[members[:N_HUBS]].tolist() for members in partition.members]
        self.modules = self._with_names(pd.DataFrame({"size": partition.sizes, "hubs": foremost}))
        _write_csv(self.modules.rename_axis("community"), self.folder / "modules.csv")

    @waiting("Correlating the modules with the traits")
    def _write_traits(self) -> None:
        from matplotlib import pyplot

        table = self.summed.with_traits(self.study.traits, self.study.groups, self.settings.control)
        long = table.stack(future_stack=True).sort_values("pvalue", kind="stable")
        write_csv(self._with_names(long), self.folder / "traits.csv")
        named = self.findings["traits"] = table.rename(index=self.names)
        with warnings.catch_warnings(), pyplot.ioff():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure: Any = plot.module_traits(named, alpha=self.settings.alpha).get_figure(root=True)
            figure.savefig(self.folder / "traits.png", dpi=150)
        pyplot.close(figure)
        found = (long["pvalue_adjusted"] <= self.settings.alpha).sum()
        self.tell(f"Significant links between a module and a trait: {found:,} of {len(long):,}.")

    @waiting("Writing the report")
    def _write_report(self, title: str, later_methods: list[str]) -> None:
        # A table that the report cuts sends its reader to the file that has all the rest.
        whole = set(file_names(self.job)) - (set() if self.listed is self.screen else {"edges.csv"})
        report.write_report(
            self.screen,
            self.folder / "report.html",
            self.annotations,
            statements=self.tell,
            later_methods=later_methods,
            title=title,
            drawing=self.drawing,
            files=sorted(name for name in whole if name.endswith((".csv", ".png"))),
            **self.findings,
        )
