"""The timeline of a data-parallel job whose steps take given times: each rank works, and then all reduce."""

import numpy

RANKS = 4
CULPRIT = 2
TRANSFER_NS = 3_000_000
# In each step, the ranks finish their work up to this share before the last.
SPREAD = 0.005


class TrainingRun:
    """On top of the given steps, the culprit computes for `extra_s` more, and sleeps for `sleep_s`."""

    def __init__(self, steps_s, extra_s=0, sleep_s=0):
        lead = numpy.random.default_rng(0).uniform(0, SPREAD, (RANKS, len(steps_s)))
        lead -= lead.min(axis=0)
        work_ns = nanoseconds((steps_s - TRANSFER_NS / 1e9) * (1 - lead))
        self.sleep_ns = numpy.zeros_like(work_ns)
        self.sleep_ns[CULPRIT] = nanoseconds(sleep_s)
        outside_ns = work_ns + self.sleep_ns
        outside_ns[CULPRIT] += nanoseconds(extra_s)

        self.steps_ns = outside_ns.max(axis=0) + TRANSFER_NS
        self.ends_ns = self.steps_ns.cumsum()
        self.starts_ns = self.ends_ns - self.steps_ns
        self.arrivals_ns = self.starts_ns + outside_ns
        self.length_ns = int(self.ends_ns[-1])
        self.lost_fraction = 1 - steps_s.sum() * 1e9 / self.length_ns

    def calls_ns(self, rank):
        return self.ends_ns - self.arrivals_ns[rank]

    def steps_done(self, times_ns):
        return numpy.searchsorted(self.ends_ns, times_ns, side="right")

    def step_at(self, times_ns):
        return numpy.minimum(self.steps_done(times_ns), len(self.ends_ns) - 1)

    def time_in_mpi(self, rank, edges_ns):
        return self.time_between(edges_ns, self.arrivals_ns[rank], self.calls_ns(rank))

    def time_asleep(self, rank, edges_ns):
        """A rank sleeps at the start of a step, and spins in MPI."""
        return self.time_between(edges_ns, self.starts_ns, self.sleep_ns[rank])

    def time_between(self, edges_ns, starts_ns, lengths_ns):
        """How much of each interval is covered by the spans, of which each step has one."""
        step = self.step_at(edges_ns)
        earlier_ns = (lengths_ns.cumsum() - lengths_ns)[step]
        return numpy.diff(earlier_ns + numpy.clip(edges_ns - starts_ns[step], 0, lengths_ns[step]))


def nanoseconds(seconds):
    return numpy.rint(numpy.asarray(seconds) * 1e9).astype(numpy.int64)
