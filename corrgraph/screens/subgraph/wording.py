"""How the summary and the report tell of the shapes that were found."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from corrgraph._answer.answer import Answer, named, plural
from corrgraph._answer.tables import ADJUSTED, Column, Kind, Table, worded
from corrgraph._messages import counted, percent
from corrgraph._result.result import NoEdge
from corrgraph._text.wording import Wording

if TYPE_CHECKING:
    from corrgraph.screens.subgraph.estimator import SubgraphScreen

MOST_COPIES = 1000  # as many as the command's file has


@dataclass(frozen=True)
class ShapeFacts:
    shape: str  # the name of the shape; its edges are the result's table "shape"


class SubgraphWording(Wording):
    sought = "small subgraphs"
    details: ShapeFacts

    def promise(self) -> str:
        rule = f"{'Each lies' if len(self.graph) else 'An edge would have to lie'} in a {self.details.shape}."
        if not self.settings.automatic:
            return f"{rule} That threshold was your choice: see subgraphs() for their p-values."
        return (
            f"{rule} The chance that a variable which is independent of the rest lies in any is at most "
            f"{percent(self.settings.alpha)}; single edges need not be significant."
        )

    def why_no_edge(self, pair: NoEdge) -> str:
        passes = pair.significant or not self.settings.automatic
        if abs(pair.correlation) >= self.result.threshold and passes and not self.result.pruned:
            return f"It is strong enough, but lies in no {self.details.shape}."
        return super().why_no_edge(pair)

    def error_control(self) -> list[str]:
        kept = f"Only edges that lay in a {self.details.shape} were kept."
        if not self.settings.automatic:
            return [*super().error_control(), kept]
        return [
            kept,
            "The chance that a variable independent of all others lay in any such copy was controlled at "
            f"{self.settings.alpha:g}, by the expected number of copies and by importance sampling of null "
            "variables. This extends the screening for hubs (Hero and Rajaratnam, 2012).",
        ]


def shapes_answer(screen: "SubgraphScreen") -> Answer:
    shape, copies = screen.result_.details.shape, screen.subgraphs(MOST_COPIES + 1)
    has_more, copies = len(copies) > MOST_COPIES, copies.head(MOST_COPIES)
    n_inside, variables = int((screen.degree_ > 0).sum()), counted(len(screen.variables_), "variable")
    headline = f"No {shape} was found among the {variables}."
    if len(copies):
        strongest = named(copies["members"].iloc[0])
        headline = f"{n_inside:,} of {variables} lie in a {shape}. The strongest joins {strongest}."
    members = [screen.variables_.get_indexer(list(names)) for names in copies["members"]]
    columns = [Column("members", "Members", Kind.VARIABLES, members)]
    columns += worded(copies, {"correlation": ("Weakest edge", Kind.SIGNED)} | ADJUSTED)
    note = f"Each row is a {shape}, and the most significant come first."
    note += f" There are more than these {MOST_COPIES:,}; screen.subgraphs(max_copies) lists them." * has_more
    count = (f"over {MOST_COPIES:,}" if has_more else len(copies), "copy" if len(copies) == 1 else "copies")
    return Answer(
        headline,
        f"The network has only the edges of these shapes. {screen.wording().promise()}",
        [count, plural(n_inside, "variable"), plural(screen.n_edges_, "edge")],
        tables=[Table("copies", "Copies", note, columns, len(copies), "screen.subgraphs()")],
        hub_claim=f"lies in a {shape}",
    )
