"""How estimators declare their parameters."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

Estimator = TypeVar("Estimator")


@dataclass_transform(eq_default=False)
def with_parameters(cls: type[Estimator]) -> type[Estimator]:
    """Give an estimator the explicit ``__init__`` that scikit-learn needs, from all its annotations."""
    return dataclass(cls, eq=False, repr=False)
