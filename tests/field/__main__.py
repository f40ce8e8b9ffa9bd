"""Records the field's cases and scores perfreport's findings. Exits with 1 if a target is missed."""

import sys

from support.paths import ROOT
from zoo.command_line import case_parser, choose, judge_all, record_all
from zoo.table import print_totals

from .cases import CASES
from .runner import record
from .score import judge
from .table import MEASURES, print_run

FOLDER = ROOT / "build/field"


def main():
    parser = case_parser("field", __doc__)
    arguments = parser.parse_args()
    cases = choose(CASES, arguments.names, parser)
    if not arguments.score_only:
        record_all(record, cases, FOLDER)
    verdicts = [verdict for pair in judge_all(judge, cases, FOLDER) for verdict in pair]
    for verdict in verdicts:
        print_run(verdict)
    return 0 if print_totals(verdicts, MEASURES) else 1


sys.exit(main())
