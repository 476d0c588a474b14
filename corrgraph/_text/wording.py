"""The summary and the methods paragraph of a fit. A screen's subclass overrides the parts that differ."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from corrgraph import theory
from corrgraph._messages import counted, listed, parameter, percent, say, size_text
from corrgraph._result.graph import N_MOST_SPECIFIC
from corrgraph._result.result import Ability, NoEdge, Result
from corrgraph._text import adjustments
from corrgraph._text.findings import words_for
from corrgraph._text.phrases import named, unrepeated
from corrgraph._text.references import with_references

NEEDS_DATA = "needs the data, which a saved screen does not hold. Fit the screen again."
SHOWN_SETTINGS = ("method", "null", "alpha", "control", "min_degree", "min_correlation")
SHOWN_FACTS = (
    *("n_samples", "n_variables", "n_unusable_variables", "n_missing_values"),
    *("n_rows_left_out", "n_covariates", "n_groups"),
)


class Wording:
    """The words for one result. `changed` holds the parameters that the user set, and that affect it."""

    sought: ClassVar[str] = "correlated pairs"  # completes "We screened the data for ..."
    nodes_are: ClassVar[str] = "variables"
    measure: ClassVar[str | None] = None  # what edges report, where that is no plain correlation
    gaps: ClassVar[str] = "each pair uses the samples that it shares"
    gaps_method: ClassVar[str] = "were deleted pairwise"

    def __init__(self, result: Result, abilities: Ability, changed: Mapping[str, Any]) -> None:
        self.result, self.abilities, self.changed = result, abilities, changed
        self.facts, self.settings, self.graph = result.facts, result.settings, result.graph
        self.details, self.n_hubs = result.details, int((self.graph.degree >= self.settings.min_degree).sum())

    # The summary.

    def shape(self) -> str:
        """The size of the data."""
        return f"{self.facts.n_samples:,} samples x {self.facts.n_variables:,} variables"

    def figures(self) -> dict[str, Any]:
        """What the summary holds as a dict."""
        result, facts = self.result, self.facts
        figures = {name: getattr(facts, name) for name in SHOWN_FACTS}
        figures["findings"] = unrepeated(words_for(found).name for found in adjustments.data_findings(facts))
        figures["correlation"] = adjustments.correlation_names(facts, self.settings)[0]
        figures |= {name: getattr(self.settings, name) for name in SHOWN_SETTINGS}
        figures |= {"threshold": result.threshold, "critical_threshold": result.critical_threshold}
        figures |= {"n_edges": len(self.graph), "n_hubs": self.n_hubs}
        figures["n_edges_lost_to_guards"] = result.rejected
        figures |= {"capped": result.capped, "pruned": result.pruned}
        if not len(self.graph) and Ability.POWER in self.abilities:
            figures["detectable_correlation"] = result.detectable_correlation()
        return figures | self.own_figures() | (facts.recorded_text.figures if facts.recorded_text else {})

    def own_figures(self) -> dict[str, Any]:
        """The further figures of this kind of screen."""
        return {} if self.details is None else dict(vars(self.details))

    def statements(self) -> list[str]:
        """The summary's lines: first of the graph as it is now, and then of the fit."""
        if (recorded := self.facts.recorded_text) is None:
            return [*self.graph_statements(), *self.fit_statements()]
        return [*self.graph_statements(), *(say(line, **figures) for line, figures in recorded.statements)]

    def promise(self) -> str:
        """What the edges can be trusted for."""
        settings = self.settings
        rate, least = percent(settings.alpha), settings.min_correlation
        meaning = f" An edge is false if its true |r| is at most {least:g}." * bool(least)
        if not settings.automatic:
            claim = "That threshold was your choice: see pvalue_adjusted for which edges are significant."
        elif settings.control == "fdr":
            claim = f"At most {rate} of the edges are expected to be false."
            if settings.min_degree > 1:
                meaning += say(" Here `min_degree` only says which are hubs, and lowers no threshold.")
        elif settings.min_degree > 1:
            claim = f"The chance of any false hub is at most {rate}; single edges need not be significant."
        else:
            claim = f"The chance of any false edge is at most {rate}."
        return claim + meaning

    def advice(self) -> str:
        """For a graph without edges: what it could have found, or what to try."""
        return self._power_of("These samples") if Ability.POWER in self.abilities else ""

    def _power_of(self, samples: str) -> str:
        """What these `samples` could have found, and what more of them would."""
        settings, least = self.settings, self.settings.min_correlation
        fdr_helps = not self.result.parts and settings.control != "fdr"
        remedies = say("Fewer variables" + " or `control='fdr'`" * fdr_helps)
        if self.facts.effective is None:
            text = f"{samples} are too few for a typical pair to be significant, however strong."
            return f"{text} {remedies} may help."
        (n, share), needed = self.facts.effective, self.result.detectable_correlation()
        share = share if share < 0.95 else 1
        counting = f", which count as {n:,.0f} for a typical pair," * (share < 1)
        text = f"{samples}{counting} detect a true correlation of {size_text(needed)} four times in five."
        weaker = next((r for r in (0.7, 0.5, 0.3, 0.1) if r < needed - 0.05), float(f"{needed / 2:.1g}"))
        if weaker > least + 1e-4:
            beyond = (weaker - least) / (1 - weaker * least)
            count = theory.required_samples(beyond, self.graph.like_variables, settings.alpha) / share
            text += f" Detecting {weaker:g} would take {count:,.0f} samples."
        return f"{text} {remedies} would also help."

    def graph_statements(self) -> list[str]:
        """The edges and hubs, and how their threshold came about."""
        result, settings, n_edges = self.result, self.settings, len(self.graph)
        hubs = f"{counted(self.n_hubs, 'hub')} with at least {counted(settings.min_degree, 'edge')}"
        edges = counted(n_edges, "edge") if n_edges else "No edges"
        lines = [f"{edges} at |r| >= {size_text(result.threshold)}; {hubs}. {self.promise()}"]
        if Ability.PHASE_TRANSITION in self.abilities and result.critical_threshold_matters:
            critical = size_text(result.critical_threshold)
            lines.append(f"Noise alone would flood the graph below |r| = {critical}, the critical threshold.")
        if result.capped:
            most = parameter("max_edges", str(settings.max_edges))
            lines.append(f"The threshold rose to fit {most}; weaker pairs are significant too.")
        if k := self.graph.n_neighbors:
            lines.append(f"This is the backbone: the edges among the {k:,} most specific of either end.")
        elif result.pruned:
            lines.append("The graph was pruned after the fit, so significant edges may be left out.")
        return unrepeated([*lines, "" if n_edges else self.advice()])

    def fit_statements(self) -> list[str]:
        """What was found in the data and done about it, and what an edge means."""
        lines = [*adjustments.data_statements(self.facts, self.settings, self.gaps), *self.meaning()]
        if rejected := self.result.rejected:
            lines.append(f"The guards turned down {counted(rejected, 'pair')} above the threshold.")
        if self.facts.leading_factor:
            of_variance, of_edges = self.facts.leading_factor
            lines.append(
                f"One factor, with {of_variance:.0%} of the variance, drives about {round(of_edges, 1):.0%} "
                "of the edges. If it is a nuisance, such as a batch or the market, "
                f"{parameter('remove_factors', '1')} takes it out."
            )
        return lines + (adjustments.costly_steps(self.facts) if self.settings.automatic else [])

    def meaning(self) -> list[str]:
        """What edges report, and how that relates to what was tested."""
        reported, tested = adjustments.correlation_names(self.facts, self.settings)
        if self.measure is not None:
            also = f" Their p-values also take account of {tested}." * (reported != tested)
            return [f"Edges report {self.measure}, based on {reported}.{also}"]
        if reported == tested:
            return [f"Edges report and test {reported}."]
        if self.settings.automatic:
            return [f"Edges report {reported}. Each also had to hold, with the same sign, as {tested}."]
        return [f"Edges report {reported}. A p-value is the larger of its own and that of {tested}."]

    def scanned(self) -> str:
        """The figure that the scan sets against a threshold, and by which `hub_counts` counts."""
        return "|r|"

    def why_no_edge(self, pair: NoEdge) -> str:
        """The `reason` that `Screen.pair` gives."""
        result, settings = self.result, self.settings
        if np.isnan(pair.correlation):
            return "They have no correlation: one is constant, or they share fewer than four samples."
        if not settings.automatic and abs(pair.correlation) < settings.threshold:
            return say(f"It is weaker than `threshold={settings.threshold:g}`.")
        if pair.significant or not settings.automatic:
            raised = size_text(result.threshold)
            capped = f"It is significant, but `max_edges` raised the threshold to {raised}."
            return "It was pruned from the graph." if result.pruned else say(capped)
        gaussian = float(self.graph.test.log_tails(np.array(pair.correlation), pair.n_samples))
        if gaussian <= result.log_level < pair.log_pvalue:
            return (
                "It would be significant for independent Gaussian samples, but not after the guards. "
                "See diagnostics()."
            )
        above = f"ly above `min_correlation={settings.min_correlation:g}`" * bool(settings.min_correlation)
        return say(f"It is not significant{above} among {counted(self.graph.n_tests, 'test')}.")

    # The methods paragraph.

    def methods(self, further: Sequence[str] = ()) -> str:
        """A paragraph for a paper, and then the works that it cites. `further` tells of later analyses."""
        opening = (
            f"We screened {self.subject()} for {self.sought}, using corrgraph {self.facts.version} (Hero and "
            "Rajaratnam, 2011)."
        )
        if (recorded := self.facts.recorded_text) is None:
            work = adjustments.preprocessing_sentences(self.facts.preprocessing)
            work += [*self.adjusting(), *self.testing()]
        else:
            work = list(recorded.methods)
        own = listed([parameter(name, repr(value)) for name, value in self.changed.items()])
        settings = f"The screen's settings were the defaults{f', but for {own}' * bool(own)}."
        sentences = [opening, *work, *self.error_control(), *self.outcome(), settings, *further]
        return with_references(" ".join(unrepeated(sentences)))

    def subject(self) -> str:
        """The data, and the design of the study."""
        return f"{self.facts.n_variables:,} variables in {self.facts.n_samples:,} samples"

    def adjusting(self) -> list[str]:
        """What was done to the values."""
        sentences = adjustments.adjustment_sentences(self.facts, self.settings)
        if count := self.facts.n_missing_values:
            sentences.insert(0, f"Missing values ({count:,}) {self.gaps_method}.")
        return sentences + ([adjustments.skipped(self.settings.skip)] if self.settings.skip else [])

    def testing(self) -> list[str]:
        """What was computed of each pair, and where its p-value came from."""
        return [self.statistic(), self.null()]

    def statistic(self) -> str:
        facts, method = self.facts, self.settings.plain_method
        own = adjustments.CORRELATIONS[method] + adjustments.CITED.get(method, "")
        if facts.given_matrix:
            return f"We took the matrix to be based on {own}."
        if not facts.separate:
            return f"We computed {own}{' of the adjusted values' * bool(facts.steps_taken)} for each pair."
        return (
            f"We report {own}, adjusted only for any size factors, covariates and principal components. Each "
            "p-value is the larger of its own and that of Pearson's correlation of the fully adjusted "
            "values, and is 1 where the two differ in sign."
        )

    def null(self) -> str:
        least = self.settings.min_correlation
        hypothesis = f"a true |r| of at most {least:g}" if least else "no correlation"
        size = f", at each pair's {adjustments.effective_size(self.facts)}" * self.facts.guarded
        return f"Two-sided p-values against {hypothesis} came from Student's t distribution{size}."

    def error_control(self) -> list[str]:
        """How the edges were chosen."""
        settings, tests = self.settings, counted(self.graph.n_tests, "test")
        held = f"was controlled at {settings.alpha:g}"
        if not settings.automatic:
            return [f"Pairs with |r| of at least {settings.threshold:g} were kept, significant or not."]
        if settings.control == "fdr":
            return [f"The false discovery rate over {tests} {held} (Benjamini and Hochberg, 1995)."]
        if (k := settings.min_degree) > 1:
            return [f"The chance of any false hub of {k} or more edges {held} (Hero and Rajaratnam, 2012)."]
        held += ", by Šidák's inequality (Drton and Perlman, 2004)"
        return [f"The family-wise error rate over {tests} {held}."]

    def outcome(self) -> list[str]:
        """What was found."""
        result, n_linked = self.result, np.count_nonzero(self.graph.degree)
        if not len(self.graph):
            return ["No edge was found."]
        found = f"{counted(len(self.graph), 'edge')} among {n_linked:,} {self.nodes_are}"
        if k := self.graph.n_neighbors:
            return [backbone_sentence(k), f"This left {found}."]
        cut = ", once weaker ones had been left out" * (result.capped or result.pruned)
        return [f"We found {found}, with |r| of at least {size_text(result.threshold)}{cut}."]


def backbone_sentence(n_neighbors: int) -> str:
    return (
        f"As a backbone, we kept the edges that were among the {n_neighbors:,} most specific of either end. "
        "Specificity sets a whitened correlation against those that its ends have with all variables, as "
        "the context likelihood of relatedness does (Faith et al., 2007), and favours edges of the "
        "commoner sign and those whose ends have the same best partners."
    )


def module_methods(
    count: int, on_backbone: bool, sets: str | None, traits: Sequence[str], control: str, **options: float
) -> list[str]:
    """`sets` names the file of gene sets, and `options` are those that were given to `communities`."""
    resolution, least = options.get("resolution", 1), counted(options.get("min_size", 2), "variable")
    edges = ("the backbone's" if on_backbone else "the") + " positive" * bool(options.get("signed"))
    adjusted = f"with control of the {'false discovery' if control == 'fdr' else 'family-wise error'} rate"
    sentences = [
        backbone_sentence(N_MOST_SPECIFIC) * on_backbone,
        f"The Leiden algorithm (Traag et al., 2019) on {edges} edges, at resolution {resolution:g} and with "
        f"alike communities merged, gave {counted(count, 'module')} of at least {least}.",
    ]
    if sets:
        sentences.append(
            f"Modules were tested for enrichment in the gene sets of {sets} by the hypergeometric test, "
            f"against the screened variables that were in any set, {adjusted}."
        )
    if traits:
        sentences.append(
            "Each module's eigengene (Langfelder and Horvath, 2008) was correlated with "
            f"{named(traits)} under the same guards as the edges, {adjusted}."
        )
    return sentences
