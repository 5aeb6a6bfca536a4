"""A scan as JSON or as CSV. There may be very many kernels, so they go out a few at a time."""

import csv
import io
import sys
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from regwise.model.scan import Scan, ScannedKernel
from regwise.storage.text import harmless

_KERNELS_A_WRITE = 256
_CSV_HEADINGS = (
    *("name", "demangled", "arch", "file", "member", "final", "registers", "register_cap"),
    *("spill_store_bytes", "spill_load_bytes", "stack_bytes", "shared_bytes"),
    *("block", "block_from", "blocks", "warps", "limit"),
)
_STARTS_A_FORMULA = ("=", "+", "-", "@")


def print_scan_json(scan: Scan, top: int | None) -> None:
    """A kernel to a line: indented, a library's would be four times as many megabytes."""
    encode, write = msgspec.json.Encoder().encode, sys.stdout.buffer.write
    write(encode(replace(scan, kernels=())).removesuffix(b"]}"))
    for number, batch in enumerate(_batches(scan.kernels[:top])):
        write(b",\n" if number else b"\n")
        write(b",\n".join(map(encode, batch)))
    write(b"\n]}\n")


def print_scan_csv(scan: Scan, top: int | None) -> None:
    """In UTF-8. An empty cell is not known."""
    _write_csv([_CSV_HEADINGS])
    for batch in _batches(scan.kernels[:top]):
        _write_csv([_csv_row(kernel) for kernel in batch])


def _batches(kernels: Sequence[ScannedKernel]) -> Iterator[Sequence[ScannedKernel]]:
    for start in range(0, len(kernels), _KERNELS_A_WRITE):
        yield kernels[start : start + _KERNELS_A_WRITE]


def _write_csv(rows: Sequence[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    sys.stdout.buffer.write(harmless(text.getvalue()).encode())


def _csv_row(kernel: ScannedKernel) -> tuple[object, ...]:
    registers, launch, resident = kernel.registers, kernel.launch, kernel.occupancy
    return (
        *map(_as_text, (kernel.name, kernel.demangled, kernel.arch, kernel.file, kernel.member)),
        "true" if kernel.final else "false",
        *(registers.allocated, registers.cap, kernel.spills.store_bytes, kernel.spills.load_bytes),
        *(kernel.stack_bytes, kernel.shared_bytes),
        *((launch.block, launch.block_from) if launch else (None, None)),
        *((resident.blocks, resident.warps, resident.limit) if resident else (None, None, None)),
    )


def _as_text(cell: str | None) -> str:
    """Neither a spreadsheet nor a terminal may take a name for a command."""
    cell = cell or ""
    if not cell.isprintable():
        cell = "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in cell)
    return f"'{cell}" if cell.lstrip().startswith(_STARTS_A_FORMULA) else cell
