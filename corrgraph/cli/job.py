"""What `corrgraph screen` was asked to do, and which options go together."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    """The options, by their names on the command line. `parameters` holds those given for the estimator."""

    file: Path | None
    out: Path
    example: bool
    variables: str | None
    labels: str | None
    annotations: list[str]
    measurements: list[str]
    missing: list[str]
    values: str | None
    sheet: str | None
    layer: str | None
    decimal: str | None
    encoding: str | None
    date_format: str | None
    samples: Path | None
    covariates: list[str]
    categories: list[str]
    groups: str | None
    log: bool
    log1p: bool
    difference: bool
    keep_order: bool
    partial: bool
    responses: list[str]
    responses_file: Path | None
    predictive: bool
    condition: str | None
    compare: list[str]
    dependence: bool
    nodes: str | None
    confidence: float | None
    audit: bool
    overwrite: bool
    parameters: dict[str, Any]

    def __post_init__(self) -> None:
        kinds = [option for option, chosen in self._kinds.items() if chosen]
        faults = {
            "Name a FILE to screen, or try --example.": self.file is None and not self.example,
            "Give a FILE or --example, not both.": self.file is not None and self.example,
            f"{' and '.join(kinds)} choose different screens; give one.": len(kinds) > 1,
            "Give --log or --log1p, not both.": self.log and self.log1p,
            "--keep-order needs --difference, --window or --max-lag.": self.keep_order
            and not self.needs_order,
            "--conditioning needs --partial or --max-lag.": "conditioning" in self.parameters
            and not (self.partial or self.lagged),
            "--min-lag needs --max-lag.": "min_lag" in self.parameters and not self.lagged,
            "--predictive needs --responses or --responses-file.": self.predictive and not self.has_responses,
            "--step needs --window.": "step" in self.parameters and "window" not in self.parameters,
            "--compare needs --condition.": self.compare and not self.condition,
            "--compare takes two different values, as in --compare healthy,sick.": self.compare
            and not len(self.compare) == len(set(self.compare)) == 2,
            "--samples has no effect until you name its columns with --covariates, --groups, --condition "
            "or --responses.": self.samples and not self.sample_columns,
        }
        for message, found in faults.items():
            if found:
                raise ValueError(message)

    @property
    def has_responses(self) -> bool:
        return bool(self.responses or self.responses_file)

    @property
    def _kinds(self) -> dict[str, bool]:
        return {
            "--partial": self.partial,
            "--responses": self.has_responses,
            "--condition": self.condition is not None,
            "--window": "window" in self.parameters,
            "--max-lag": self.lagged,
            "--nodes": self.nodes is not None,
            "--dependence": self.dependence,
            "--shape": "shape" in self.parameters,
        }

    @property
    def screen(self) -> str:
        """The name of the estimator."""
        kinds = [
            "Partial",
            "Predictive" if self.predictive else "Bipartite",
            "Differential",
            "Rolling",
            "Lagged",
            "Canonical",
        ]
        names = [*(f"{kind}Correlation" for kind in kinds), "Dependence", "Subgraph"]
        chosen = (name for name, given in zip(names, self._kinds.values(), strict=True) if given)
        return f"{next(chosen, 'Correlation')}Screen"

    @property
    def lagged(self) -> bool:
        return "max_lag" in self.parameters

    @property
    def rolling(self) -> bool:
        return "window" in self.parameters

    @property
    def needs_order(self) -> bool:
        return self.difference or self.rolling or self.lagged

    @property
    def spelling(self) -> dict[str, Any]:
        """The options of the readers that hold for every file."""
        return {name: getattr(self, name) for name in ("missing", "decimal", "encoding", "date_format")}

    @property
    def sample_columns(self) -> list[str]:
        """The columns to find in the sample sheet or in the file."""
        responses = [] if self.responses_file else self.responses
        named = [*self.covariates, *self.categories, self.groups, self.condition, *responses]
        return [name for name in dict.fromkeys(named) if name is not None]

    @property
    def sources(self) -> dict[str, Path]:
        """The user's files that are read, by their role."""
        paths = {"file": self.file, "samples": self.samples, "responses": self.responses_file}
        return {role: path.expanduser() for role, path in paths.items() if path is not None}
