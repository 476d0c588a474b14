"""A job that cannot fit under a cap on memory is refused, and not killed."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource, numpy as np, psutil
from corrgraph import CorrelationScreen

rng = np.random.default_rng(0)
CorrelationScreen(n_jobs=1).fit(rng.standard_normal((30, 3000)))
cap = psutil.Process().memory_info().vms + 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    {}
except (MemoryError, ValueError) as error:
    print(error)
"""
JOBS = {
    "Set a lower max_edges": "CorrelationScreen(n_jobs=1, max_edges=10**9).fit("
    "rng.standard_normal((30, 20_000)) + 4 * rng.standard_normal((30, 1)))",
    "categories": "CorrelationScreen(n_jobs=1).fit("
    "rng.standard_normal((20_000, 20)), covariates=(np.arange(20_000) % 6000).astype(str))",
}


@pytest.mark.skipif(sys.platform != "linux", reason="it caps the address space")
@pytest.mark.parametrize("cause", JOBS)
def test_a_refusal_names_its_cause(cause):
    done = subprocess.run([sys.executable, "-c", SCRIPT.format(JOBS[cause])], capture_output=True, text=True)
    assert cause in done.stdout, done.stderr
