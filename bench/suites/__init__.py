"""The suites by name, in the order in which they run."""

from bench.suites import core, family, latency, scaling, selection, sweep

SUITES = {
    "core": core.cases,
    "family": family.cases,
    "latency": latency.cases,
    "selection": selection.cases,
    "scaling": scaling.cases,
    "sweep": sweep.cases,
}
# Targets for the geometric mean of a suite's speed-ups, on the CPU's best instruction set.
MEAN_TARGETS = {"core": 5, "family": 6}
