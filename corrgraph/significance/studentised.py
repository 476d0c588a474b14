"""The hub null where all of a variable's tests share one estimate of its spread, as in a regression."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from corrgraph._base import Array
from corrgraph._tail import log_tail
from corrgraph.significance.hubs import CERTAIN, HubNull, TabulatedHubNull

DEVIATES = np.linspace(-7, 4, 89)  # the estimate's quantiles, as normal deviates
STATISTICS = np.geomspace(1e3, 0.01, 1000)
# The average leans on rates that few decoys sample. In simulations the true one was up to twice as high.
ALLOWANCE = 2


@dataclass(frozen=True)
class StudentisedHubNull(TabulatedHubNull):
    """A spread that comes out small inflates all of a variable's tests at once. This averages over it."""

    known_spread: HubNull
    freedom: float  # of the estimate
    n_variables: int

    def _curve(self, degree: int) -> tuple[Array, Array]:
        """Log rates on a ladder of levels."""
        spreads = np.sqrt(special.chdtri(self.freedom, special.ndtr(-DEVIATES)) / self.freedom)
        levels = np.log(2) + special.log_ndtr(-np.outer(STATISTICS, spreads))
        rates = self.known_spread.log_rate(degree, levels)
        rates[rates >= CERTAIN] = np.log(self.n_variables)  # its own ladder stops there
        rates = special.logsumexp(rates + special.log_softmax(-(DEVIATES**2) / 2), axis=1) + np.log(ALLOWANCE)
        # Spreads beyond the deviates may all make hubs, but no rate passes the bound that always holds.
        rates = np.logaddexp(rates, np.log(self.n_variables * special.ndtr(DEVIATES[0])))
        levels = log_tail(STATISTICS / np.sqrt(STATISTICS**2 + self.freedom), self.freedom + 2)
        return levels, np.minimum(rates, levels + np.log(self.n_variables * (self.n_variables - 1) / degree))
