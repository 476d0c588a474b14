"""The parameters that every screen has. `CorrelationScreen` documents them; `Settings` has the defaults."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar, dataclass_transform

from corrgraph._data.settings import Settings

Estimator = TypeVar("Estimator")


@dataclass_transform(eq_default=False)
def with_parameters(cls: type[Estimator]) -> type[Estimator]:
    """Give an estimator the explicit ``__init__`` that scikit-learn needs, from all its annotations."""
    return dataclass(cls, eq=False, repr=False)


@with_parameters
class SharedParameters:
    _: KW_ONLY
    alpha: float = Settings.alpha
    threshold: float | str = Settings.threshold
    null: str = Settings.null
    normalize: str | None = Settings.normalize
    remove_factors: int | str = Settings.remove_factors
    skip: Sequence[str] = Settings.skip
    max_edges: int = Settings.max_edges
    layer: str | None = Settings.layer
    n_jobs: int | None = Settings.n_jobs
    random_state: Any = Settings.seed
    verbose: bool | str = Settings.verbose
    device: str = Settings.device
