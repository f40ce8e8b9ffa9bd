"""Writes large recordings with `perfmpi-simulate`."""

from support.commands import tool


def simulate(folder, ranks, hours, *options):
    """The number of steps, and the rank that falls behind."""
    printed = tool("perfmpi-simulate", folder, "--ranks", ranks, "--hours", hours, *options).stdout
    return map(int, printed.split()[1::2])
