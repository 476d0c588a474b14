"""One run of `corrgraph screen`, from the files to the results."""

import textwrap
from typing import Any

import pandas as pd

from corrgraph import RollingCorrelationScreen
from corrgraph.cli import fitting, outputs, record
from corrgraph.cli.folder import OWN_RESULTS, RESULTS, replacing_results
from corrgraph.cli.job import Job
from corrgraph.cli.loading import load, with_example
from corrgraph.cli.terminal import progress, say, table
from corrgraph.cli.transforms import transformed
from corrgraph.io.names import some
from corrgraph.screens.base import Screen

TOP_HUBS, WIDTH = 10, 100
EXAMPLE = (
    "The example is single-cell RNA-seq of human myoblasts as they turn into muscle, as log2(FPKM + 1), "
    "from Cole Trapnell's HSMMSingleCell."
)


def _summary(screen: Screen) -> str:
    summary = screen.summary()
    wrapper = textwrap.TextWrapper(WIDTH, "- ", "  ", break_on_hyphens=False)
    return "\n".join([summary.title, *(wrapper.fill(line) for line in summary.lines)])


def _top_hubs(hubs: pd.DataFrame) -> str:
    shown = [
        name
        for name in ("degree", "out_degree", "in_degree", "strength", "significance", "status", "community")
        if name in hubs
    ]
    rows = [
        [some([name]), *(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)]
        for name, *cells in hubs[shown].head(TOP_HUBS).itertuples()
    ]
    return "Top hubs\n" + table([["variable", *shown], *rows])


def run(job: Job, options: dict[str, Any]) -> None:
    """Do the job. `options` are recorded, so that the run can be repeated."""
    told: list[str] = []  # how the data were read, for the report and the record
    if job.example:
        say(textwrap.fill(EXAMPLE, WIDTH) + "\n")
        job, told = with_example(job), [EXAMPLE]
    for path in job.sources.values():
        path.stat()  # a mistyped name is reported before anything is made
    screen, folder = fitting.estimator(job), job.out.expanduser()
    names = (*OWN_RESULTS.get(job.screen, ()), *RESULTS)
    notes: list[str] = []

    def tell(account: str) -> None:
        say(account)
        told.extend(line.strip() for line in account.split("\n"))

    with replacing_results(folder, names, job.sources.values(), job.overwrite) as draft:
        progress("Reading")
        study = transformed(load(job, tell, notes), job, notes)
        inputs = record.describe_inputs(job)
        for note in notes:
            tell(note)
        progress("Screening")
        fitting.fit(screen, study, job.nodes)
        say(f"\n{_summary(screen)}\n")
        further: dict[str, Any] = {"inputs": inputs}
        if job.audit:
            progress("Auditing")
            verdict, further["audit"] = fitting.audit(screen, study)
            tell(verdict)
        annotations = study.annotations if job.nodes is None else pd.DataFrame()
        del study
        try:
            outputs.require_room(screen, draft)
            if isinstance(screen, RollingCorrelationScreen):
                outputs.write_windows(screen, draft)
            outputs.write_own(screen, draft)
            outputs.write_edges(screen, draft, job.confidence)
            hubs, shown = outputs.write_graph(screen, draft, annotations, job.sources["file"].name, told)
            record.write_summary(draft, screen, options, reading=told, graph=shown, **further)
        except OSError as error:
            raise OSError(f"Nothing was written to {folder}: {error.strerror or error}") from error
    if len(hubs):
        say(f"{_top_hubs(hubs)}\n")
    say(f"Wrote to {folder}: {', '.join(names)}")
    say(f"  graph.gexf: {shown}")
    say(f"  Start with {folder / 'report.html'}")
