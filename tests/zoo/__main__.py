"""Records the zoo's cases and scores perfreport's findings. Exits with 1 if a target is missed."""

import argparse
import concurrent.futures
import os
import sys

from support.paths import ROOT

from .cases import CASES
from .runner import record
from .score import judge
from .stored import store
from .table import print_case, print_totals

FOLDER = ROOT / "build/zoo"


def main():
    parser = argparse.ArgumentParser(prog="python -m zoo", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the cases whose names contain one of these")
    parser.add_argument("--score-only", action="store_true", help="score the recordings that are there")
    parser.add_argument("--store", action="store_true", help="also keep those that are judged right, for the tests")
    arguments = parser.parse_args()
    cases = [case for case in CASES if any(part in case.name for part in arguments.names or [""])]
    if not cases:
        parser.error("no case has such a name")

    if not arguments.score_only:
        for number, case in enumerate(cases, 1):
            print(f"Recording {case.name} ({number} of {len(cases)})", file=sys.stderr)
            record(case, FOLDER / case.name)
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = list(pool.map(lambda case: judge(case, FOLDER / case.name), cases))
    if arguments.store:
        store([it.case for it in verdicts if it.checks and all(it.checks.values())], FOLDER)
    for verdict in verdicts:
        print_case(verdict)
    return 0 if print_totals(verdicts) else 1


sys.exit(main())
