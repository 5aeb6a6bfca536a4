"""`regwise.show`: from a file to a listing."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from regwise.analysis.explain import study as study_kernels
from regwise.analysis.listings import start_listings
from regwise.analysis.ranking import FEW_KERNELS
from regwise.analysis.study import Study
from regwise.inputs.objects import path_of
from regwise.listing import annotated, variables
from regwise.listing.entries import Entry, list_entries
from regwise.listing.lines import entries_at, parse_range
from regwise.listing.passages import Arranger
from regwise.listing.records import Records
from regwise.listing.sources import Sources
from regwise.model.errors import RegwiseError
from regwise.model.listing import FunctionListing, KernelListing, Listing
from regwise.storage.text import printable
from regwise.toolchain.demangle import short_name


class _Chosen(NamedTuple):
    study: Study
    entries: list[Entry]


def show(
    path: str | os.PathLike[str] | object,
    *,
    kernel: str | None = None,
    line: int | str | None = None,
    variable: str | None = None,
    ptx: bool = False,
    arch: str | None = None,
    block: int | None = None,
    dynamic_shared_bytes: int = 0,
    flags: Sequence[str] = (),
    compile_commands: str | os.PathLike[str] | bool = True,
    signature: object = None,
    overview: bool = False,
) -> Listing:
    """List the source, PTX and machine code of a file's kernels. The inputs are `explain`'s.

    `line` (`88`, `"80-95"` or `"flux.cuh:88"`) and `variable` narrow it. With `ptx`, the result
    has the annotated PTX in place of the kernels' code. With `overview`, more than three kernels
    and nothing to narrow them, only the first in rank is listed. Bad input raises `RegwiseError`.
    """
    lines = None if line is None else parse_range(str(line))
    if variable is not None and not variable.strip():
        raise RegwiseError("the variable's name is empty", help="write it as rho, s.vel or acc[3]")
    studies = study_kernels(
        path,
        kernel=kernel,
        arch=arch,
        block=block,
        dynamic_shared_bytes=dynamic_shared_bytes,
        flags=flags,
        compile_commands=compile_commands,
        signature=signature,
    )
    given = path_of(path, studies[0].kernel)
    is_whole = lines is None and variable is None
    left_out = []
    if overview and is_whole and kernel is None and not ptx and len(studies) > FEW_KERNELS:
        studies, left_out = studies[:1], studies[1:]
    if variable is not None:
        studies = variables.choose_kernels(studies, variable, given)
    if lines is None:
        start_listings([study.subject for study in studies])
        chosen = [_Chosen(study, list_entries(study)) for study in studies]
    else:
        chosen = [_Chosen(*pair) for pair in entries_at(studies, lines, given).items()]
    if variable is not None:
        chosen = [_Chosen(s, variables.choose_entries(s, own, variable)) for s, own in chosen]
    sources = Sources(None if studies[0].kernel.has_source else given)
    return Listing(
        file=printable(given),
        variable=variable,
        kernels=tuple(
            _list_kernel(study, [] if ptx else entries, variable, sources)
            for study, entries in chosen
        ),
        left_out=tuple(short_name(study.kernel.name) for study in left_out),
        ptx=_annotated_ptx(chosen, given, is_whole=is_whole) if ptx else None,
    )


def _list_kernel(
    study: Study, entries: Sequence[Entry], variable: str | None, sources: Sources
) -> KernelListing:
    arranger = Arranger(Records(study), sources)
    arrange = arranger.by_source if variable is None else arranger.by_address
    by_function: dict[str, list[Entry]] = {}
    for entry in entries:
        by_function.setdefault(entry.function, []).append(entry)
    functions = tuple(
        FunctionListing(name=short_name(_own_name(study, symbol)), passages=tuple(arrange(own)))
        for symbol, own in by_function.items()
    )
    report = study.report
    return KernelListing(
        name=report.name,
        demangled=report.demangled,
        short_name=report.short_name,
        arch=report.arch,
        language=report.language,
        registers=report.registers,
        spills=report.spills,
        launch=report.launch,
        occupancy=report.occupancy,
        variables=tuple(
            found
            for found in report.variables or ()
            if variable is not None and variables.is_part_of(found.name, variable)
        ),
        functions=functions,
        notes=(*report.notes, *_notes_on_sources(functions, sources)),
    )


def _own_name(study: Study, symbol: str) -> str:
    body = study.program.bodies.get(symbol) if study.kernel.cubin else None
    return body.function.name if body else symbol


def _notes_on_sources(functions: Sequence[FunctionListing], sources: Sources) -> Iterator[str]:
    lines = (line for f in functions for passage in f.passages for line in passage.source)
    return filter(None, map(sources.why_missing, dict.fromkeys(line.file for line in lines)))


def _annotated_ptx(chosen: Sequence[_Chosen], given: Path, *, is_whole: bool) -> str:
    """The whole module, or else just the chosen instructions."""
    modules = {study.kernel.ptx for study, _ in chosen}
    text = modules.pop()
    if modules:
        raise RegwiseError(
            f"the kernels of {given} do not all come from the same PTX", help="pick one with -k"
        )
    if text is None:
        raise RegwiseError(
            f"{given} has no PTX", help="build it with -lineinfo, or give the source or the PTX"
        )
    comments = {n: words for study, _ in chosen for n, words in annotated.comments(study).items()}
    numbers = {entry.ptx.instruction.line for _, own in chosen for entry in own if entry.ptx}
    return annotated.whole(text, comments) if is_whole else annotated.part(text, comments, numbers)
