"""One kernel's source, PTX and machine code as rows that point at each other."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from regwise.analysis.grouping import Group
from regwise.analysis.study import Study
from regwise.analysis.values.lifetimes import parked_slots
from regwise.hardware.occupancy import register_steps
from regwise.listing.contents import Contents
from regwise.listing.entries import Chain, Entry, find_spills, list_entries, users_part
from regwise.listing.owners import find_owners
from regwise.listing.records import ReadablePrinter, spell
from regwise.listing.sources import Sources
from regwise.model.atlas import REGISTER, CodeMap, MachineRow, PtxRow, Site, SourceRow, Target
from regwise.model.finding import Finding
from regwise.model.listing import Spill
from regwise.model.occupancy import Step as OccupancyStep
from regwise.model.report import KernelReport
from regwise.sass.program import Step
from regwise.sass.syntax import Position
from regwise.storage.text import printable
from regwise.toolchain.demangle import short_name

_CONTEXT_LINES = 4
"""So many lines are shown on either side of one that has code."""
_WORD = re.compile(r"[^\W\d]\w*")
_UNQUALIFIED_WORD = re.compile(r"(?<![\w.])(?<!->)[^\W\d]\w*")
_MOVES = {"save": ("restore", "save"), "shared-spill": ("unpark", "park")}

Item = TypeVar("Item")
_SiteKey = tuple[int, Chain]


def map_code(study: Study, report: KernelReport, given: Path) -> CodeMap:
    return _Mapper(study, report, given).map()


class _Mapper:
    def __init__(self, study: Study, report: KernelReport, given: Path) -> None:
        self._study, self._report = study, report
        self._sources = Sources(None if study.kernel.has_source else given)
        is_given = study.kernel.origin == "ptx"
        self._given_ptx = printable(str(study.kernel.source)) if is_given else None
        self._owners = find_owners(study) if study.kernel.cubin else []
        entries = list_entries(study)
        self._machine = [(entry, entry.step) for entry in entries if entry.step]
        first_uses = {e.ptx.instruction.line: (e, e.ptx) for e in reversed(entries) if e.ptx}
        self._ptx = [first_uses[line] for line in sorted(first_uses)]
        self._ptx_rows = {ptx.instruction.line: row for row, (_, ptx) in enumerate(self._ptx)}
        names = [step.body.function.name for _, step in self._machine]
        self._functions = _numbered([*names, *(function.name for function in study.ptx_functions)])
        self._contents = Contents(study, [group for _, group in self._owners], self._functions)
        self._site_keys = self._find_sites(entries)
        home = next((chain[0].file for _, chain in self._site_keys.values() if chain), None)
        self._sites = _numbered(
            sorted(
                set(self._site_keys.values()),
                key=lambda key: (key[0], bool(key[1]) and key[1][0].file != home, key[1]),
            )
        )
        self._rows = _numbered(self._lines_to_show(home))

    def map(self) -> CodeMap:
        ptx, machine = tuple(self._ptx_code()), tuple(self._machine_code())
        sites = tuple(self._sites_with_peaks(machine))
        files = _numbered(position.file for position in self._rows)
        touched = self._owners_by_row(sites, [*ptx, *machine])
        source = tuple(
            self._source_row(position, files[position.file], touched.get(row, set()))
            for position, row in self._rows.items()
        )
        steps = (step for _, step in self._machine)
        return CodeMap(
            functions=tuple(map(short_name, self._functions)),
            files=tuple(map(printable, files)),
            owners=tuple(owner for owner, _ in self._owners),
            contents=tuple(self._contents.all),
            source=source,
            sites=sites,
            ptx=ptx,
            machine=machine,
            peak=next((n for n, step in enumerate(steps) if self._is_peak(step)), None),
            allocated=self._report.registers.allocated,
            steps=tuple(self._occupancy_steps()),
            targets=tuple(map(self._target, self._report.findings or ())),
            notes=tuple(map(printable, filter(None, map(self._sources.why_missing, files)))),
        )

    def _is_peak(self, step: Step) -> bool:
        return step.instruction is self._study.values.peak.instruction

    def _find_sites(self, entries: Sequence[Entry]) -> dict[int, _SiteKey]:
        """By the entry's identity. A library routine has no lines, and takes its call's."""
        keys: dict[int, _SiteKey] = {}
        of_instruction: dict[int, _SiteKey] = {}
        hosts = {entry.function: step.body.function.name for entry, step in self._machine}
        for entry in entries:
            key = (
                self._functions[hosts.get(entry.function, entry.function)],
                users_part(entry.chain),
            )
            if step := entry.step:
                if step.call and step.body.function.is_library_routine and not entry.chain:
                    key = of_instruction[id(step.call)]
                of_instruction[id(step.instruction)] = key
            keys[id(entry)] = key
        return keys

    def _lines_to_show(self, home: str | None) -> list[Position]:
        wanted = {position for _, chain in self._sites for position in chain}
        findings = self._report.findings or ()
        wanted |= {Position(f.file, f.line) for f in findings if f.file and f.line}
        wanted = {position for position in wanted if position.file != self._given_ptx}
        around = {
            Position(file, line + distance)
            for file, line in wanted
            for distance in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
        }
        wanted |= {near for near in around if self._sources.as_written(near) is not None}
        return sorted(wanted, key=lambda position: (position.file != home, position))

    def _ptx_code(self) -> Iterator[PtxRow]:
        printer = ReadablePrinter()
        operands = self._contents.of_ptx([ptx for _, ptx in self._ptx])
        for (entry, (function, instruction)), (writes, reads) in zip(
            self._ptx, operands, strict=True
        ):
            text = printer.instruction(instruction).removesuffix(";")
            site = self._sites[self._site_keys[id(entry)]]
            yield PtxRow(self._functions[function], instruction.line, text, site, writes, reads)

    def _machine_code(self) -> Iterator[MachineRow]:
        spills, parked = find_spills(self._study), parked_slots(self._study.ptx_functions)
        for entry, step in self._machine:
            values, instruction = self._study.values, step.instruction
            move = _describe(spills.get((entry.function, step.number)))
            if entry.ptx and entry.ptx.instruction.line in parked:
                move = {"STS": "park", "LDS": "unpark"}.get(instruction.opcode)
            text = spell(step)
            writes = self._contents.of_values(values.written_by(step))
            reads = self._contents.of_values(values.read_by(step))
            yield MachineRow(
                function=self._functions[step.body.function.name],
                offset=instruction.offset,
                text=text,
                site=self._sites[self._site_keys[id(entry)]],
                ptx=self._ptx_rows[entry.ptx.instruction.line] if entry.ptx else None,
                live=values.count_at(step),
                loop_depth=step.loop_depth,
                spill=move,
                writes=tuple(dict.fromkeys(writes.values())),
                reads=tuple(dict.fromkeys(reads.values())),
                operands=tuple(_operands(text, writes, reads)),
            )

    def _sites_with_peaks(self, machine: Sequence[MachineRow]) -> Iterator[Site]:
        # Ties go as for the kernel's peak, so that it is also the peak of its site.
        order = sorted(
            range(len(machine)), key=lambda n: (machine[n].live, machine[n].loop_depth, -n)
        )
        peaks = {machine[number].site: number for number in order}
        for (function, chain), site in self._sites.items():
            rows = tuple(self._rows[position] for position in chain if position in self._rows)
            yield Site(function, rows, peaks.get(site))

    def _owners_by_row(
        self, sites: Sequence[Site], code: Sequence[PtxRow | MachineRow]
    ) -> dict[int, set[int]]:
        contents, touched = self._contents.all, dict[int, set[int]]()
        uses = {(row.site, contents[n].owner) for row in code for n in (*row.writes, *row.reads)}
        for site, owner in uses:
            if owner is not None:
                for row in sites[site].chain:
                    touched.setdefault(row, set()).add(owner)
        for owner, (_, group) in enumerate(self._owners):
            for name in {value.name for value in group.values}:
                position = Position(name.file or "", name.line or 0) if name else None
                if position in self._rows:
                    touched.setdefault(self._rows[position], set()).add(owner)
        return touched

    def _source_row(self, position: Position, file: int, owners: set[int]) -> SourceRow:
        written = self._sources.as_written(position)
        text = written and written.rstrip().expandtabs(4)
        words, named = set(_UNQUALIFIED_WORD.findall(text or "")), dict[str, list[int]]()
        for owner in sorted(owners):
            if (root := _root(self._owners[owner][1])) in words:
                named.setdefault(root, []).append(owner)
        return SourceRow(file, position.line, text, named)

    def _occupancy_steps(self) -> list[OccupancyStep]:
        if (now := self._report.occupancy) is None:
            return []
        barriers = self._study.resources.barriers
        return register_steps(now.arch, now.block, now.shared_bytes, barriers=barriers)

    def _target(self, finding: Finding) -> Target | None:
        if finding.file is None or finding.line is None:
            return None
        if finding.file != self._given_ptx:
            return Target("source", self._rows[Position(finding.file, finding.line)])
        row = next((row for line, row in self._ptx_rows.items() if line >= finding.line), None)
        return None if row is None else Target("ptx", row)


def _numbered(items: Iterable[Item]) -> dict[Item, int]:
    return {item: number for number, item in enumerate(dict.fromkeys(items))}


def _root(group: Group) -> str:
    """The `s` of `s.vel.x`. An expression has none."""
    word = _WORD.search(group.names[0]) if group.kind == "variable" else None
    return word[0] if word else ""


def _operands(text: str, writes: dict[str, int], reads: dict[str, int]) -> Iterator[int | None]:
    """In `IADD R4, R4, 1` the first is the result, and the second is another value."""
    results = dict(writes)
    for register in REGISTER.findall(text):
        yield results.pop(register, reads.get(register, writes.get(register)))


def _describe(spill: Spill | None) -> str | None:
    return _MOVES.get(spill.kind, ("refill", "spill"))[spill.is_store] if spill else None
