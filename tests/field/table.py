"""Prints a line for each run of the field, and says what is measured."""

from zoo.table import describe, print_unscored, shown, spans

# The title, the checks that a run must pass, and the share of runs that must.
MEASURES = [
    ("Runs with no false critical", ("critical",), 1),
    ("Runs with no wrong cause", ("cause",), 1),
    ("Faults found", ("found",), 0.9),
    ("Of those, with the right ranks", ("ranks",), None),
    ("Of those, with the onset in time", ("onset",), None),
]


def expected(verdict):
    if not verdict.planted_cause:
        return "-"
    onset = shown(verdict.truth["faulty"]["onset_s"], 1)
    lost = 1 - verdict.truth["healthy"]["length_s"] / verdict.truth["faulty"]["length_s"]
    return f"{verdict.planted_cause} (ranks {spans(verdict.case.fault.culprits)}, onset {onset}, lost {lost:.2f})"


def print_run(verdict):
    if not verdict.checks:
        print_unscored(verdict)
        return
    run = verdict.truth[verdict.run]
    failed = [name for name, passed in verdict.checks.items() if not passed]
    columns = [
        f"{'FAIL' if failed else 'ok':4} {verdict.name:24} {run['length_s']:4.1f} s",
        f"{expected(verdict)} / {'; '.join(map(describe, verdict.alarms)) or '-'}",
        f"[wrong: {', '.join(failed)}]" if failed else "",
        f"(other work took {run['disturbance']:.0%} of its cores)" if run["disturbed"] else "",
        verdict.error,
    ]
    print("  ".join(filter(None, columns)))
