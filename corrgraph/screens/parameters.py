"""The parameters that all screens share. `CorrelationScreen` documents them."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar, dataclass_transform

Estimator = TypeVar("Estimator")


@dataclass_transform(eq_default=False)
def with_parameters(cls: type[Estimator]) -> type[Estimator]:
    """Give an estimator the explicit ``__init__`` that scikit-learn needs, from its annotations and its
    bases'."""
    return dataclass(cls, eq=False, repr=False)


@with_parameters
class SharedParameters:
    _: KW_ONLY
    alpha: float = 0.05
    threshold: float | str = "auto"
    min_degree: int = 1
    control: str = "fwer"
    min_correlation: float = 0.0
    method: str = "auto"
    null: str = "auto"
    normalize: str | None = "auto"
    remove_factors: int | str = 0
    ordered: bool | str = "auto"
    max_edges: int = 50_000_000
    layer: str | None = None
    n_jobs: int | None = -1
    random_state: Any = 0
    verbose: bool | str = "auto"
    device: str = "cpu"
