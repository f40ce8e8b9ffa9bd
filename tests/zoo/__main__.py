"""Records the zoo's cases and scores perfreport's findings. Exits with 1 if a target is missed."""

import sys

from support.paths import ROOT

from .cases import CASES
from .command_line import case_parser, choose, judge_all, record_all
from .runner import record
from .score import judge
from .stored import store
from .table import MEASURES, print_case, print_totals

FOLDER = ROOT / "build/zoo"


def main():
    parser = case_parser("zoo", __doc__)
    parser.add_argument("--store", action="store_true", help="also keep them for the tests, right or wrong")
    arguments = parser.parse_args()
    cases = choose(CASES, arguments.names, parser)
    if not arguments.score_only:
        record_all(record, cases, FOLDER)
    verdicts = judge_all(judge, cases, FOLDER)
    if arguments.store:
        store([verdict for verdict in verdicts if verdict.checks], FOLDER)
    for verdict in verdicts:
        print_case(verdict)
    return 0 if print_totals(verdicts, MEASURES) else 1


sys.exit(main())
