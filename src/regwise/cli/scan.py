"""`regwise scan`: the kernels of whole builds and libraries, ranked."""

from typing import Annotated, cast

import typer

from regwise.cli.options import BlockOption, DaskOption, JsonOption, KernelOption
from regwise.model.errors import RegwiseError


def scan(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...",
            help="Programs, libraries, objects, archives, wheels, fatbins, cubins or folders.",
        ),
    ],
    kernel: KernelOption = None,
    arch: Annotated[
        str | None, typer.Option(metavar="SM", help="Only this architecture, as sm_90.")
    ] = None,
    block: BlockOption = None,
    min_registers: Annotated[
        int, typer.Option(metavar="N", min=0, help="Only kernels with this many registers or more.")
    ] = 0,
    spilling: Annotated[
        bool, typer.Option("--spilling", help="Only kernels that spill, or may.")
    ] = False,
    sort: Annotated[
        str,
        typer.Option(metavar="KEY", help="spills, registers, stack, shared, occupancy or name."),
    ] = "spills",
    top: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, help="Print the first N; 0 is all. Default: 40 in a table."
        ),
    ] = None,
    dask: DaskOption = None,
    json: JsonOption = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Rank the kernels of builds and libraries by spills and registers. Needs no GPU."""
    from regwise.cluster.executor import cluster_workers
    from regwise.model.scan import Order
    from regwise.render.scan_data import print_scan_csv, print_scan_json
    from regwise.render.terminal.kernels import TABLE_ROWS
    from regwise.render.terminal.scan import print_problems, print_scan
    from regwise.scanning.scan import scan_on
    from regwise.scanning.workers import workers_for

    if json and csv:
        raise RegwiseError("--json and --csv cannot both be printed", help="choose one")
    workers = workers_for(paths, arch) if dask is None else cluster_workers(dask)
    found = scan_on(workers, paths, kernel, arch, block, min_registers, spilling, cast(Order, sort))
    if json:
        print_scan_json(found, top or None)
    elif csv:
        print_scan_csv(found, top or None)
    else:
        print_scan(found, TABLE_ROWS if top is None else top or None)
    print_problems(found)
