"""One run of `corrgraph screen`, from the files to the results."""

import textwrap
from typing import Any

import pandas as pd

from corrgraph.cli import fitting, outputs, record
from corrgraph.cli.folder import RESULTS, ROLLING_RESULTS, replacing_results
from corrgraph.cli.job import Job
from corrgraph.cli.loading import load, with_example
from corrgraph.cli.terminal import progress, say, table
from corrgraph.cli.transforms import transformed
from corrgraph.cli.wording import in_options
from corrgraph.io.reading import some

TOP_HUBS = 10


def _summary(screen: Any) -> str:
    summary = screen.summary()
    wrapper = textwrap.TextWrapper(100, "- ", "  ", break_on_hyphens=False)
    return "\n".join([summary.title, *(wrapper.fill(in_options(line)) for line in summary.lines)])


def _top_hubs(hubs: pd.DataFrame) -> str:
    shown = [name for name in ("degree", "strength", "significance", "status", "community") if name in hubs]
    rows = [
        [some([name]), *(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)]
        for name, *cells in hubs[shown].head(TOP_HUBS).itertuples()
    ]
    return "Top hubs\n" + table([["variable", *shown], *rows])


def run(job: Job, options: dict[str, Any]) -> None:
    """Do the job. `options` are recorded, so that the run can be repeated."""
    job = with_example(job) if job.example else job
    for path in job.sources.values():
        path.stat()  # a mistyped name is reported before anything is made
    screen, folder = fitting.estimator(job), job.out.expanduser()
    names = ROLLING_RESULTS if job.rolling else RESULTS
    told: list[str] = []
    notes: list[str] = []

    def tell(account: str) -> None:
        account = in_options(account)
        say(account)
        told.extend(line.strip() for line in account.split("\n"))

    with replacing_results(folder, names, job.sources.values(), job.overwrite) as draft:
        progress("Reading")
        study = transformed(load(job, tell, notes), job, notes)
        inputs = record.describe_inputs(job)
        for note in notes:
            tell(note)
        progress("Screening")
        fitting.fit(screen, study)
        annotations = study.annotations
        del study
        say(f"\n{_summary(screen)}\n")
        outputs.require_room(screen, draft)
        if job.rolling:
            outputs.write_windows(screen, draft)
        hubs, shown = outputs.write_graph(screen, draft, annotations, job.sources["file"].name, told)
        record.write_summary(draft, screen, options, reading=told, graph=shown, inputs=inputs)
    if len(hubs):
        say(f"{_top_hubs(hubs)}\n")
    say(f"Wrote to {folder}: {', '.join(names)}")
    say(f"  graph.gexf: {shown}")
    say(f"  Start with {folder / 'report.html'}")
