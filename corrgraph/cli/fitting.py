"""Choose the estimator and fit it."""

from typing import Any

import corrgraph
from corrgraph._base import MIN_SAMPLES
from corrgraph._messages import counted
from corrgraph.cli.job import Job
from corrgraph.cli.study import Study
from corrgraph.screens.base import Screen


def estimator(job: Job) -> Any:
    """The job's screen, unfitted but with its parameters checked."""
    screen = getattr(corrgraph, job.screen)()
    if foreign := [name for name in job.parameters if name not in screen.get_params()]:
        raise ValueError(f"--{foreign[0].replace('_', '-')} does not apply to a {job.screen}.")
    screen.set_params(**job.parameters)._checked_settings()
    return screen


def fit(screen: Screen, study: Study) -> None:
    n, p = study.matrix.shape
    least = 2 if study.responses is None else 1
    if n < MIN_SAMPLES or p < least:
        raise ValueError(
            f"A screen needs at least {MIN_SAMPLES} samples and {counted(least, 'variable')}, "
            f"but there are {counted(n, 'sample')} of {counted(p, 'variable')}."
        )
    second = study.condition if study.responses is None else study.responses
    screen.fit(study.matrix, second, covariates=study.covariates, groups=study.groups)
