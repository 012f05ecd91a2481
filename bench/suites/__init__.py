"""The suites by name, in the order in which they run."""

from bench.suites import core, engines, family, latency, scaling, selection, sweep

SUITES = {
    "core": core.cases,
    "family": family.cases,
    "latency": latency.cases,
    "selection": selection.cases,
    "scaling": scaling.cases,
    "sweep": sweep.cases,
    "engines": engines.cases,
}
RANDOM_SUITES = ("sweep", "engines")  # Run only on request, listed worst first, never published.
# Targets for the geometric mean of a suite's speed-ups, on the CPU's best instruction set.
MEAN_TARGETS = {"core": 5, "family": 6}
