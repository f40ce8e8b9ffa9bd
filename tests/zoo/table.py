"""Prints the score: a line for each case, then the measures against their targets."""

from .score import onset_range

# The title, the checks that a case must pass, and the share of cases that must.
MEASURES = [
    ("Right cause and ranks", ("cause", "ranks"), 0.9),
    ("Onset in time", ("onset",), 1),
    ("lost_fraction within 10 points", ("lost",), 1),
    ("Faulty runs with no other warning", ("alone",), 1),
    ("Healthy runs with no warning", ("quiet",), 1),
    ("Right where", ("where",), None),
]


def spans(numbers):
    numbers = set(numbers)
    firsts, lasts = (sorted(number for number in numbers if number + side not in numbers) for side in (-1, 1))
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts)) or "-"


def shown(value, digits):
    return "-" if value is None else f"{value:.{digits}f}"


def describe(finding):
    onset, lost = shown(finding["onset_s"], 1), shown(finding["lost_fraction"], 2)
    return f"{finding['severity']} {finding['cause']} (ranks {spans(finding['ranks'])}, onset {onset}, lost {lost})"


def print_unscored(verdict):
    print(f"{'FAIL' if verdict.error else 'skip'} {verdict.name:42} {verdict.error or verdict.truth['skipped']}")


def print_case(verdict):
    case, finding = verdict.case, verdict.finding or {}
    if not verdict.checks:
        print_unscored(verdict)
        return
    onset = shown(verdict.truth["onset_s"], 1)
    if case.creeps:
        onset += f"..{onset_range(case, verdict.truth)[1]:.1f}"
    failed = [name for name, passed in verdict.checks.items() if not passed]
    columns = [
        f"{'FAIL' if failed else 'ok':4} {case.name:42} {verdict.truth['length_s']:4.1f} s",
        f"{case.cause or '-'}/{finding.get('cause', '-')}".ljust(33),
        f"ranks {spans(case.culprits)}/{spans(finding.get('ranks', ()))}".ljust(15),
        f"onset {onset}/{shown(finding.get('onset_s'), 1)}".ljust(18),
        f"lost {shown(verdict.lost_fraction, 2)}/{shown(finding.get('lost_fraction'), 2)}".ljust(14),
        f"line {spans(case.lines)}/{finding.get('where') or '-'}",
        f"[wrong: {', '.join(failed)}]" if failed else "",
        *(f"[false {describe(alarm)}]" for alarm in verdict.false_alarms),
        "(NVML stub)" if case.gpus else "",
        "(the machine's speed differed from the control's)" if verdict.truth.get("disturbed") else "",
        verdict.error,
    ]
    print("  ".join(filter(None, columns)))


def print_totals(verdicts, measures):
    """Whether every target is met."""
    print(f"\nPairs above are expected/found.\n\n{'Measure':48}{'Score':18}Target")
    met = []
    for title, names, target in measures:
        passed = [all(v.checks[name] for name in names) for v in verdicts if names[0] in v.checks]
        if not passed:
            continue
        share = sum(passed) / len(passed)
        met.append(target is None or share >= target)
        score = f"{sum(passed)} of {len(passed)}, {share:.0%}"
        print(f"{title:48}{score:18}{'none' if target is None else f'{target:.0%}'}{'' if met[-1] else '  missed'}")
    skipped = [verdict.name for verdict in verdicts if "skipped" in verdict.truth]
    errors = [verdict.name for verdict in verdicts if verdict.error]
    for title, names in [("Skipped, since this machine does not allow them", skipped), ("Without a report", errors)]:
        if names:
            print(f"{title}: {', '.join(names)}")
    return bool(met) and all(met) and not errors
