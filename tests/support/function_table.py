"""Reads crates/mpi/mpi_functions.txt apart from the build, for checks against headers. As a script, writes the coverage page."""

import dataclasses
import itertools

from support.paths import ROOT

COVERAGE = ROOT / "docs/coverage.md"

# A function of a header that is neither wrapped nor matched here fails a test.
LOCAL = {
    "Queries of MPI, the time and errors": r"Abi_.*|(Get_(version|library_version|processor_name|hw_resource_info))"
    r"|Initialized|Finalized|Query_thread|Is_thread_main|Wtime|Wtick|Error_.*|(Add|Remove)_error_.*",
    "Error handlers, names, attributes, info objects and handle conversions": r".*[eE]rrhandler.*|.*_[gs]et_name|Attr_.*"
    r"|.*_attr|.*[kK]eyval.*|Info_.*|(Comm|Win)_get_info|Session_[gs]et_info|.*_(to|from)int|.*_[cf]\d*2[cf]\d*",
    "Groups, process sets, and queries of communicators and topologies": r"Group_.*|Session_get_.*pset.*|Dims_create"
    r"|Comm_(rank|size|group|compare|remote_.*|get_parent)|Cart_(coords|get|map|rank|shift)|Cartdim_get|Topo_test"
    r"|Graph_(get|map|neighbors.*)|Graphdims_get|Dist_graph_neighbors.*",
    "Queries of datatypes, statuses, windows and files": r"Type_(get_.*|size.*|match_size|create_f90_.*|extent|[lu]b)"
    r"|Get_(count|elements.*|address)|Address|Aint_.*|Status_.*|Test_cancelled|Win_(get_group|shared_query)"
    r"|File_get_(amode|atomicity|type_extent)|Register_datarep",
    "Packing, local reductions, memory and attaching buffers": r"(Unp|P)ack.*|Reduce_local|Op_.*|(Alloc|Free)_mem"
    r"|Buffer_attach|.*_attach_buffer|Grequest_complete",
    "The tool interface, and the datatype constructors that MPI 3 removed": r"T_.*|Type_(hindexed|hvector|struct)",
}


@dataclasses.dataclass
class Function:
    name: str
    heading: str
    action: str
    parameters: list
    is_new: bool
    has_large_form: bool
    by_whole_group: bool

    @property
    def symbols(self):
        return [self.name, *[self.name + "_c"] * self.has_large_form]

    def exports(self, symbol):
        return symbol == self.name and not self.is_new

    @property
    def recorded(self):
        is_message = self.action in ("transfer", "prepare", "receive_matched", "start")
        has_bytes = is_message or bool({"stype", "stypes", "rtype"} & set(self.parameters))
        is_collective = self.by_whole_group or ("comm" in self.parameters and not is_message and self.action != "probe")
        is_matched = is_message or is_collective or self.action in ("probe", "complete")
        if self.action in ("notice", "create_handler"):
            return "nothing"
        return "time" + ", bytes" * has_bytes + ", partners" * is_matched


def functions():
    for line in (ROOT / "crates/mpi/mpi_functions.txt").read_text().splitlines():
        if line.startswith("["):
            heading = line.strip("[]")
        elif line and not line.startswith("#"):
            name, action, forms, *parameters = line.split()
            plain = Function(name, heading, action, parameters, "4" in forms, "c" in forms, "g" in forms)
            yield plain
            if "i" in forms:
                yield dataclasses.replace(plain, name=f"I{name.lower()}", parameters=[*parameters, "request"])
            if "p" in forms:
                yield dataclasses.replace(
                    plain, name=f"{name}_init", parameters=[*parameters, "_", "request"], is_new=True
                )


def coverage_page():
    counted = [function for function in functions() if function.recorded != "nothing"]
    large = sum(function.has_large_form for function in counted)
    lines = [
        "# Coverage of MPI",
        "",
        "<!-- Written by `make generated`, from crates/mpi/mpi_functions.txt. -->",
        "",
        f"perfmpi counts and times these {len(counted)} functions, and the large-count (`_c`) forms of {large} of them.",
        "*Partners* means that the call is matched with those of other ranks, so that waiting is told from transfer.",
        "A star marks a function of MPI 4 or later. [Recording](recording.md) says how bytes count.",
        "",
        "| Class | Recorded | `MPI_`… |",
        "|---|---|---|",
    ]
    for heading, members in itertools.groupby(counted, lambda function: function.heading):
        by_depth = {}
        for function in members:
            by_depth.setdefault(function.recorded, []).append(f"`{function.name}`" + "\\*" * function.is_new)
        lines += [f"| {heading} | {recorded} | {', '.join(names)} |" for recorded, names in by_depth.items()]
    lines += ["", "## Not recorded", "", "These never wait for another process, and their time counts as compute:", ""]
    lines += [f"- {kind}." for kind in LOCAL]
    lines += ["", "A test finds every function in each supported `mpi.h` either in the table or among these kinds."]
    return "\n".join([*lines, "Extensions (`MPIX_`) are not recorded.", ""])


if __name__ == "__main__":
    COVERAGE.write_text(coverage_page())
