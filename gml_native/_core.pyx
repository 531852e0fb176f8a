# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
# cython: cdivision=True, auto_pickle=False
"""The compiled core. Its callers in engine.py pass only what graph.py has checked."""

include "weights.pxi"
include "learning.pxi"
include "ranking.pxi"
include "factors.pxi"
include "subgraph.pxi"
include "gradual.pxi"
