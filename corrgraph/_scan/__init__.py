"""Unit vectors in; pairs above a threshold, nearest neighbours and counts out.

The scan is exact and never holds all pairs at once. Its words, with the files that they lead to:

- A *block* is the unit vectors of some nodes (`blocks`). Each *couple* of blocks is a task (`couples`).
- A *pair* is two nodes. It is wanted if the size of its correlation reaches a *bar*.
- An *engine* rounds the vectors to *codes* and multiplies those (`engines`, `tile`). A bound on the
  rounding rules out most pairs, and the rest are *candidates*.
- To *settle* a candidate is to compute its correlation in float64 (`exact`).
- A *judge* is the caller's test of the pairs that reach their bars (`threshold`).

A GPU does the same with many blocks at once (`gpu`).
"""

# ruff: noqa: F401
from corrgraph._scan.blocks import Block, Loadable, Pairs, block_size
from corrgraph._scan.gpu.choice import require_gpu
from corrgraph._scan.neighbours import among_best, nearest
from corrgraph._scan.sparse import SparseBlock
from corrgraph._scan.threshold import TooManyPairs, count_above, pairs_above
