"""Writes a `TrainingRun` as a dataset, thinned as the recorder thins a long run (docs/recording.md)."""

import numpy

from support.dataset_writer import DatasetWriter
from support.training_run import RANKS, TRANSFER_NS, nanoseconds

FUNCTION = "MPI_Allreduce"
BYTES = 1 << 26
WHOLE_STEPS = 50_000
WHOLE_CALLS = 10_000
DAY_NS = 86_400 * 10**9


def write_dataset(run, folder):
    dataset = DatasetWriter(folder)
    # The periods of a recording that is over its budget, or within it.
    counter_period_s, sample_period_s = (1.75, 7) if run.length_ns > DAY_NS else (1, 1)
    counter_edges, sample_edges = edges(run, counter_period_s), edges(run, sample_period_s)
    write_job(dataset, run)
    write_collectives(dataset, run)
    for rank in range(RANKS):
        write_steps(dataset, run, rank, counter_edges)
        write_counters(dataset, run, rank, counter_edges)
        write_sizes(dataset, run, rank, edges(run, 30, first_period_s=1, first_s=120))
        write_usage(dataset, run, rank, sample_edges)
        write_stacks(dataset, run, rank, sample_edges)
        write_calls(dataset, run, rank)
    dataset.finish(RANKS, run.length_ns)


def edges(run, period_s, first_period_s=0.25, first_s=60):
    times_s = [numpy.arange(0, first_s, first_period_s), numpy.arange(first_s, run.length_ns / 1e9, period_s)]
    times_ns = nanoseconds(numpy.concatenate(times_s))
    return numpy.append(times_ns[times_ns < run.length_ns], run.length_ns)


def intervals(edges_ns):
    return {"start_ns": edges_ns[:-1], "end_ns": edges_ns[1:]}


def write_job(dataset, run):
    ranks = numpy.arange(RANKS)
    identity = {"process": ranks, "world": 0, "rank": ranks, "world_size": RANKS, "host": "node", "command": "train"}
    dataset.add("processes", **identity, start_ns=0, end_ns=run.length_ns, ending="finalize", clock_error_ns=0)
    dataset.add("functions", function=FUNCTION, blocking=True, **{"class": "all_to_all"})
    dataset.add("communicators", communicator=0, size=RANKS, members=f"0-{RANKS - 1}", is_inter=False)


def write_steps(dataset, run, rank, edges_ns):
    last_of_interval = numpy.unique(run.step_at(edges_ns))
    kept = numpy.union1d(numpy.arange(min(WHOLE_STEPS, len(run.ends_ns))), numpy.maximum(last_of_interval - 1, 0))
    kept = numpy.union1d(kept, last_of_interval[-1:])
    dataset.add("steps", process=rank, step=kept + 1, start_ns=run.starts_ns[kept], end_ns=run.ends_ns[kept])


def returned_calls(run, rank, edges_ns):
    """For each interval: how many calls returned, their whole length, and the shortest."""
    done = run.steps_done(edges_ns)
    counts = numpy.diff(done)
    lengths_ns = numpy.append(run.calls_ns(rank), 0)
    totals_ns = numpy.diff((lengths_ns.cumsum() - lengths_ns)[done])
    shortest_ns = numpy.minimum.reduceat(lengths_ns, done)[:-1]
    return counts, totals_ns, numpy.ma.masked_where(counts == 0, shortest_ns)


def write_counters(dataset, run, rank, edges_ns):
    counts, totals_ns, shortest_ns = returned_calls(run, rank, edges_ns)
    common = {"process": rank, "function": FUNCTION, "calls": counts, "shortest_ns": shortest_ns, **intervals(edges_ns)}
    traffic = {"bytes_sent": counts * BYTES, "bytes_received": counts * BYTES}
    dataset.add("counters", **common, **traffic, empty_polls=0, time_ns=run.time_in_mpi(rank, edges_ns))
    dataset.add("collective_counters", **common, communicator=0, time_ns=totals_ns, last_sequence=counts.cumsum())


def write_sizes(dataset, run, rank, edges_ns):
    counts, _, shortest_ns = returned_calls(run, rank, edges_ns)
    calls = {"function": FUNCTION, "min_bytes": BYTES, "calls": counts, "shortest_ns": shortest_ns, "messages": 0}
    dataset.add("sizes", process=rank, **calls, **intervals(edges_ns))


def write_usage(dataset, run, rank, edges_ns):
    cpu_ns = numpy.diff(edges_ns) - run.time_asleep(rank, edges_ns)
    times = {"cpu_user_ns": cpu_ns, "main_thread_cpu_ns": cpu_ns, "cpu_system_ns": 0, "run_delay_ns": 0}
    rest = {"major_faults": 0, "read_bytes": 0, "written_bytes": 0, "threads": 1, "resident_bytes": 1 << 32}
    dataset.add("process_samples", process=rank, children=False, **times, **rest, **intervals(edges_ns))


def write_stacks(dataset, run, rank, edges_ns):
    at_ns = numpy.random.default_rng(rank).integers(edges_ns[:-1], edges_ns[1:])
    step = run.step_at(at_ns)
    is_in_mpi = at_ns >= run.arrivals_ns[rank, step]
    is_asleep = at_ns < run.starts_ns[step] + run.sleep_ns[rank, step]
    function = numpy.where(is_in_mpi, FUNCTION, None)
    state = numpy.where(is_in_mpi, None, numpy.where(is_asleep, "asleep", "runnable"))
    sampled = {"at_ns": at_ns, "weight_ns": numpy.diff(edges_ns), "function": function, "state": state}
    dataset.add("stack_samples", process=rank, thread=0, **sampled)


def write_collectives(dataset, run):
    arrivals_ns, ends_ns = run.arrivals_ns[:, :WHOLE_CALLS], run.ends_ns[:WHOLE_CALLS]
    which = {"communicator": 0, "sequence": numpy.arange(len(ends_ns)) + 1, "function": FUNCTION, "members_seen": RANKS}
    times = {"first_start_ns": arrivals_ns.min(axis=0), "last_start_ns": ends_ns - TRANSFER_NS, "last_end_ns": ends_ns}
    dataset.add("collectives", **which, **times, last_process=arrivals_ns.argmax(axis=0))


def write_calls(dataset, run, rank):
    starts_ns, ends_ns = run.arrivals_ns[rank, :WHOLE_CALLS], run.ends_ns[:WHOLE_CALLS]
    number = numpy.arange(len(ends_ns))
    which = {"function": FUNCTION, "communicator": 0, "sequence": number + 1, "count": 1, "failed": False}
    times = {"start_ns": starts_ns, "end_ns": ends_ns, "time_ns": ends_ns - starts_ns}
    dataset.add("calls", process=rank, thread=0, call=number, **which, **times, bytes_sent=BYTES, bytes_received=BYTES)
    if ends_ns[-1] < run.length_ns:
        dataset.add("gaps", process=rank, start_ns=int(ends_ns[-1]), end_ns=run.length_ns)

    waits_ns = ends_ns - TRANSFER_NS - starts_ns
    waited = numpy.flatnonzero(waits_ns)
    times = {"start_ns": starts_ns[waited], "end_ns": ends_ns[waited] - TRANSFER_NS, "wait_ns": waits_ns[waited]}
    late = run.arrivals_ns[:, waited].argmax(axis=0)
    dataset.add("waits", process=rank, thread=0, call=waited, **times, kind="collective", late_process=late)
