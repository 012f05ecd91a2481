"""Time knncore beside other exact nearest-neighbour libraries, and check the answers."""

import argparse
import json
import sys
from contextlib import closing
from pathlib import Path

from bench import page, report
from bench.case import Result, Settings
from bench.race import run_case
from bench.suites import MEAN_TARGETS, RANDOM_SUITES, SUITES
from bench.workers import Workers


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    several = {"nargs": "+", "action": "extend"}
    add("--data", type=Path, metavar="DIR", help="the folder of real data sets")
    add("--suite", choices=SUITES, **several, help="default: the fixed ones; with --simd, core")
    add("--only", metavar="SUBSTRING", **several, help="run the rows whose names hold one of these")
    add("--threads", type=positive, default=Settings.threads, help="default: %(default)s")
    add("--simd", choices=["avx2", "baseline"], help="cap the instruction set")
    add("--seed", type=int, default=Settings.seed, help="for data, splits and random shapes")
    add("--count", type=positive, default=Settings.count, help="random shapes (%(default)s)")
    add("--write", action="store_true", help="update docs/performance.md and its chart")
    add("--reuse-peers", type=Path, metavar="FILE", help="keep peers' times in this JSON file")
    arguments = parser.parse_args()
    if arguments.write and (arguments.reuse_peers or arguments.only):
        parser.error("--write publishes whole suites from one run: drop --reuse-peers and --only")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"--data: {arguments.data} is not a folder")
    if not arguments.suite:
        fixed = [suite for suite in SUITES if suite not in RANDOM_SUITES]
        arguments.suite = ["core"] if arguments.simd else fixed
    return arguments


def present(suite: str, results: list[Result], settings: Settings, write: bool) -> None:
    """Print a suite's tables, and put them in the docs if asked."""
    if suite in RANDOM_SUITES:
        results = sorted(results, key=lambda result: result.speedup or 0)
    region = f"{suite}-{settings.simd}" if settings.simd else suite
    data = " --data DIR" if settings.data else ""
    parts = [
        report.speed_table(results, compact=bool(settings.simd)),
        report.summary(results, None if settings.simd else MEAN_TARGETS.get(suite)),
        report.notes(results),
        f"From `python -m bench --suite {suite}{data} {settings.conditions}`.",
    ]
    regions = {
        region: "\n\n".join(filter(None, parts)),
        f"{region}-memory": report.memory_table(results),
    }
    for name, markdown in regions.items():
        if markdown:
            print(f"\n## {name}\n\n{markdown}\n", flush=True)
            if write and suite not in RANDOM_SUITES:
                page.write_region(name, markdown)
    if write and region == "core" and any(result.speedup for result in results):
        from bench import chart  # Matplotlib is slow to import.

        page.write_region("machine", page.machine())
        chart.draw(results, settings.threads)


def main() -> int:
    """Exit with 1 if knncore failed or was wrong on a row. A missed target is only reported."""
    given = parse_arguments()
    settings = Settings(given.data, given.threads, given.simd, given.seed, given.count)
    cache, wanted = given.reuse_peers, [part.lower() for part in given.only or [""]]
    saved = json.loads(cache.read_text()) if cache and cache.exists() else {}
    plan = {
        suite: [c for c in SUITES[suite](settings) if any(w in c.name.lower() for w in wanted)]
        for suite in given.suite
    }
    if not any(plan.values()):
        sys.exit(f"No row's name holds any of {given.only}. Rows on real data need --data.")
    failed = False
    with closing(Workers(settings)) as workers:
        for suite, cases in plan.items():
            results = []
            for case in cases:
                results.append(run_case(case, workers, saved))
                print(report.progress(results[-1]), file=sys.stderr)
                if cache:
                    cache.write_text(json.dumps(saved))
            if results:
                present(suite, results, settings, given.write)
            failed |= any(result.failure for result in results)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
