"""What a partial screen records, and the words for it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from corrgraph._messages import counted, say
from corrgraph._result.result import NoEdge
from corrgraph._text.phrases import named, unrepeated
from corrgraph._text.wording import Wording

PSEUDO_INVERSE = (
    "With so few samples this is the pseudo-inverse: an edge is not chance, but may be indirect, and has its "
    "marginal correlation's sign. `conditioning='neighbors'` removes indirect links."
)


@dataclass(frozen=True)
class PartialFacts:
    conditioning: Literal["all", "neighbors"]
    most_neighbors: int | None = None  # that a pair was given
    pseudo_inverse: bool = False
    n_complete_samples: int | None = None  # where the inverse could use only those without gaps


class Indirect(NamedTuple):
    """Why a pair is no direct link."""

    failed: Literal["marginal", "nearness", "conditional"]  # the test that it did not pass
    marginal: float  # its plain correlation
    given: tuple[str, ...] = ()  # some of the neighbours that explain it


class PartialWording(Wording):
    sought, measure = "direct links", "partial correlations"
    details: PartialFacts

    def meaning(self) -> list[str]:
        own = self.details
        if own.conditioning == "neighbors":
            lines = [
                "An edge is correlated, and stays so given one end's nearest neighbours (at most "
                f"{own.most_neighbors}). A direct link is not seen if its marginal correlation is not "
                "significant, or not among the nearest of either end.",
                "A neighbour's gaps were predicted from the others." * bool(self.facts.n_missing_values),
            ]
        elif own.pseudo_inverse:
            lines = [say(PSEUDO_INVERSE)]
        else:
            lines = ["An edge stays correlated given all the other variables.", self._complete_samples()]
        return unrepeated([*super().meaning(), *lines])

    def scanned(self) -> str:
        return "the marginal |r|" if self.details.conditioning == "neighbors" else "the partial |r|"

    def _complete_samples(self) -> str:
        if (count := self.details.n_complete_samples) is None:
            return ""
        return f"Only the {counted(count, 'sample')} without gaps could be used for that."

    def testing(self) -> list[str]:
        if self.details.conditioning == "neighbors":
            second = (
                "Each pair that passed was tested again by its partial correlation given the nearest "
                f"neighbours of one end, {self.details.most_neighbors} at most, much as in the PC algorithm "
                "(Kalisch and Bühlmann, 2007). We report that correlation, and the larger p-value."
            )
            return [*super().testing(), second]
        kind = "pseudo-inverse" if self.details.pseudo_inverse else "inverse"
        inverse = (
            f"Partial correlations given all other variables came from the {kind} of the correlation matrix "
            "(Hero and Rajaratnam, 2012)."
        )
        return [self.statistic(), inverse, self._complete_samples(), self.null()]

    def why_no_edge(self, pair: NoEdge) -> str:
        if pair.obstacle is None:
            return super().why_no_edge(pair)
        failed, r, given = pair.obstacle
        return {
            "marginal": f"Their marginal correlation, {r:.2f}, is not significant.",
            "nearness": f"They correlate at {r:.2f}, but one has too many nearer neighbours to test that.",
            "conditional": f"They correlate at {r:.2f}, but not significantly given neighbours such as "
            f"{named(given)}.",
        }[failed]
