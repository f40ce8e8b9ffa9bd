"""Converts a trace of ByteDance-Seed/StragglerAnalysis to Paraver, with the dependencies that its authors model.

Each worker becomes a rank, in the order of the trace's ranks. The sampled steps are put end to end.
What involves no other traced worker is work. The trace gives no sizes, so all are 0.
"""

import pandas

WORKER = ["dp_rank", "stage"]
# Paraver's event types.
APPLICATION = 40000001
POINT_TO_POINT = 50000001
COLLECTIVE = 50000002
COMMUNICATOR = 50100004
USER_FUNCTION = 60000019
# Extrae's numbers of MPI_Send, MPI_Recv and MPI_Sendrecv, by what the call does.
TRANSFERS = {"send": 1, "recv": 2, "both": 41}
# Extrae's number of each collective, and the column in which its members are alike.
COLLECTIVES = {
    "params-all-gather": (17, "stage"),
    "grads-reduce-scatter": (80, "stage"),
    "embedding-grads-all-reduce": (10, "dp_rank"),
    "optimizer-clip-main-grad": (10, "dp_rank"),
    "loss-all-reduce": (10, "stage"),
    "loss-sharing": (10, "dp_rank"),
}
# The tag of each direction's messages, and the way to the stage that receives them.
DIRECTIONS = {"forward": (0, 1), "backward": (1, -1)}
LABELS = f"EVENT_TYPE\n0 {USER_FUNCTION} User function\nVALUES\n0 End\n1 step\n"


def convert(source, folder):
    operations = read_operations(source)
    calls = calls_of(pandas.concat([operations, loss_reductions(operations)], ignore_index=True))
    communicators = {}
    records = [
        *step_records(operations),
        *transfer_records(calls),
        *message_records(calls),
        *collective_records(calls, communicators),
    ]
    tasks = operations["task"].max()
    threads = ",".join(["1:1"] * tasks)
    length_ns = operations["end_ns"].max()
    lines = [f"#Paraver (01/01/2025 at 00:00):{length_ns}_ns:1({tasks}):1:{tasks}({threads}),{len(communicators)}"]
    for members, number in communicators.items():
        lines.append(fields("c", 1, number, len(members), *members))
    lines += [line for _, line in sorted(records, key=lambda record: record[0])]
    (folder / "run.pcf").write_text(LABELS)
    (folder / "run.row").write_text(row_names(tasks))
    (folder / "run.prv").write_text("\n".join(lines) + "\n")
    return folder / "run.prv"


def row_names(tasks):
    threads = "".join(f"THREAD 1.{task}.1\n" for task in range(1, tasks + 1))
    return f"LEVEL NODE SIZE 1\ncluster\n\nLEVEL THREAD SIZE {tasks}\n{threads}"


def read_operations(source):
    """With a Paraver task for each worker, and times on one clock."""
    rows = pandas.read_parquet(source).astype({"optype": str, "start_ts": float, "duration": float})
    rows["task"] = rows["rank"].rank(method="dense").astype(int)
    rows["start_ns"] = (rows["start_ts"] * 1e9).astype(int)
    rows["end_ns"] = rows["start_ns"] + (rows["duration"] * 1e9).astype(int)
    lengths_ns = rows.groupby("step")["end_ns"].max()
    offsets_ns = rows["step"].map(lengths_ns.cumsum() - lengths_ns)
    rows["start_ns"] += offsets_ns
    rows["end_ns"] += offsets_ns
    return rows


def loss_reductions(operations):
    """The last stage's workers average their loss, and the first pipeline's workers may then share it. Neither is traced.

    They fill the gap after the last backward pass: that gap ends at the same moment on their members, however long it is.
    """
    backward = operations[operations["optype"].str.startswith("backward")]
    starts_ns = backward.groupby(["task", "step"])["end_ns"].max().rename("gap_start_ns")
    gaps = operations[operations["optype"] == "layernorm-grads-all-reduce"].join(starts_ns, on=["task", "step"])
    gaps = gaps.assign(start_ns=gaps["gap_start_ns"], end_ns=gaps[["start_ns", "gap_start_ns"]].max(axis=1))

    averaging = gaps[gaps["stage"] == gaps["stage"].max()]
    first_end_ns = averaging.groupby("step")["end_ns"].transform("min")
    averaging = averaging.assign(optype="loss-all-reduce", end_ns=first_end_ns.clip(lower=averaging["start_ns"] + 1))
    sharing = gaps[gaps["dp_rank"] == 0].assign(optype="loss-sharing")
    sharing["start_ns"] = averaging["end_ns"].reindex(sharing.index).fillna(sharing["start_ns"]).astype(int)
    sharing["end_ns"] = sharing["end_ns"].clip(lower=sharing["start_ns"] + 1)
    by_step = sharing.groupby("step")
    do_gaps_overlap = (by_step["start_ns"].max() < by_step["end_ns"].min()).all()
    return pandas.concat([averaging, sharing]) if do_gaps_overlap else averaging


def calls_of(operations):
    """The operations that communicate. Rounding makes some begin just before the last has ended, which is mended."""
    is_call = operations["optype"].str.endswith(("-send", "-recv")) | operations["optype"].isin(COLLECTIVES)
    calls = operations[is_call].sort_values(["task", "start_ns"])
    ends_ns = calls.groupby(["task", "start_ns"])["end_ns"].max()
    previous_ends_ns = ends_ns.groupby("task").shift(fill_value=0).rename("previous_end_ns")
    calls = calls.join(previous_ends_ns, on=["task", "start_ns"])
    calls["start_ns"] = calls[["start_ns", "previous_end_ns"]].max(axis=1)
    return calls


def fields(*values):
    return ":".join(map(str, values))


def thread(task):
    return fields(task, 1, task, 1)


def span(task, start_ns, end_ns, kind, value, *details):
    """The two events of a call or a range, each with its time."""
    yield start_ns, fields(2, thread(task), start_ns, kind, value, *details)
    yield end_ns, fields(2, thread(task), end_ns, kind, 0)


def step_records(operations):
    for task, ends_ns in operations.groupby(["task", "step"])["end_ns"].max().groupby("task"):
        yield from span(task, 0, operations["end_ns"].max(), APPLICATION, 1)
        for start_ns, end_ns in zip([0, *ends_ns], ends_ns):
            yield from span(task, start_ns, end_ns, USER_FUNCTION, 1)


def transfer_records(calls):
    """A send and a receive that begin together are one call."""
    transfers = calls[~calls["optype"].isin(COLLECTIVES)]
    is_both = transfers.duplicated(["task", "start_ns"], keep=False)
    transfers = transfers.assign(action=transfers["optype"].str[-4:].mask(is_both, "both"))
    for call in transfers.drop_duplicates(["task", "start_ns"]).itertuples():
        yield from span(call.task, call.start_ns, call.end_ns, POINT_TO_POINT, TRANSFERS[call.action])


def message_records(calls):
    for direction, (tag, way) in DIRECTIONS.items():
        sends = calls[calls["optype"] == f"{direction}-send"]
        receives = calls[calls["optype"] == f"{direction}-recv"]
        addressed = sends.assign(stage=sends["stage"] + way)
        messages = addressed.merge(receives, on=["step", *WORKER, "seq_id"], suffixes=("", "_there"))
        assert len(messages) == len(sends) == len(receives)
        for message in messages.itertuples():
            sender = fields(thread(message.task), message.start_ns, message.start_ns)
            receiver = fields(thread(message.task_there), message.start_ns_there, message.end_ns_there)
            yield message.start_ns, fields(3, sender, receiver, 0, tag)


def collective_records(calls, communicators):
    """Adds each new set of members to `communicators`."""
    for optype, (function, alike) in COLLECTIVES.items():
        for _, group in calls[calls["optype"] == optype].groupby(alike):
            members = tuple(sorted(set(group["task"])))
            number = communicators.setdefault(members, len(communicators) + 1)
            for call in group.itertuples():
                yield from span(call.task, call.start_ns, call.end_ns, COLLECTIVE, function, COMMUNICATOR, number)
