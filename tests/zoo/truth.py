"""The programs' own account of a run, which owes nothing to perfmpi.

A program runs ZOO_STEPS steps. Its fault is on from step ZOO_FROM to before ZOO_UNTIL, on the ranks in the bit mask
ZOO_CULPRITS. With ZOO_MARKS=1 it marks its steps. Each rank writes `truth.RANK.PID`: lines of an event (`start`, `step`,
`onset`, `recovery` or `end`) and its time on the monotonic clock.
"""

import collections
import statistics
from pathlib import Path
from typing import NamedTuple


class Account(NamedTuple):
    rank: int
    pid: int
    times: dict


def accounts(folder: Path):
    found = []
    for file in folder.glob("truth.*.*"):
        times = collections.defaultdict(list)
        # A running or killed rank may have written part of a line.
        for line in file.read_text().split("\n")[:-1]:
            event, time = line.split()
            times[event].append(float(time))
        found.append(Account(*map(int, file.name.split(".")[1:]), times))
    return sorted(found, key=lambda account: account[:2])


def culprits(case, accounts):
    return [account for account in accounts if account.rank in case.culprits or not case.culprits]


def first(event, accounts):
    return min((time for account in accounts for time in account.times[event]), default=None)


def summarise(case, folder, ended):
    """In seconds since MPI_Init returned. `ended` stands for the end of a job that did not finish."""
    everyone = accounts(folder)
    start, onset = first("start", everyone), first("onset", culprits(case, everyone))
    end = max((time for account in everyone for time in account.times["end"]), default=ended)
    return {
        "length_s": end - start,
        "onset_s": None if None in (onset, case.onset) else onset - start,
        "step_ends_s": [round(time - start, 6) for time in everyone[0].times["step"]],
    }


def is_disturbed(faulty, control):
    """Whether the steps before the onset, which are the same in both, differ by 12 % from the control's mean step."""
    before = [end for end in faulty["step_ends_s"] if end <= (faulty["onset_s"] or 0)]
    if len(before) < 2:
        return False
    step_s, control_s = ((ends[-1] - ends[0]) / (len(ends) - 1) for ends in (before, control["step_ends_s"]))
    return abs(step_s / control_s - 1) > 0.12


def slower_by_a_quarter(truth):
    """When the running median of the steps first lies 25 % above their median before the onset."""
    ends = truth["step_ends_s"]
    lengths = [later - earlier for earlier, later in zip(ends, ends[1:])]
    before = sum(end <= truth["onset_s"] for end in ends[1:])
    limit, reach = 1.25 * statistics.median(lengths[:before]), max(2, len(lengths) // 40)
    for step in range(before, len(lengths)):
        if statistics.median(lengths[max(0, step - reach) : step + reach + 1]) >= limit:
            return ends[step + 1]
    return truth["length_s"]
