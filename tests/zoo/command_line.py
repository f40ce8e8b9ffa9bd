"""What `python -m zoo` and `python -m field` share: choosing cases, and going through them."""

import argparse
import concurrent.futures
import os
import sys


def case_parser(module, description):
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a case, or else all whose names contain this")
    parser.add_argument("--score-only", action="store_true", help="score the recordings that are there")
    return parser


def choose(cases, parts, parser):
    names = [case.name for case in cases]
    chosen = set()
    for part in parts or [""]:
        matches = [part] if part in names else [name for name in names if part in name]
        if not matches:
            parser.error(f"no case has '{part}' in its name")
        chosen.update(matches)
    return [case for case in cases if case.name in chosen]


def record_all(record, cases, folder):
    for number, case in enumerate(cases, 1):
        print(f"Recording {case.name} ({number} of {len(cases)})", file=sys.stderr)
        record(case, folder / case.name)


def judge_all(judge, cases, folder):
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda case: judge(case, folder / case.name), cases))
