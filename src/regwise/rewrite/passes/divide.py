"""Take the branches out of runs of divisions, and of the library's `exp`, `log` and their kin.

ptxas follows every `div.rn`, `rcp.rn` and `sqrt.rn` with a branch to a slow path, and the library
tests for overflow in the same way. So such code is a string of tiny blocks, each one dependent
chain, with rarely run code between them. This pass puts a straight copy before it:

            q1' = a / b;  q2' = c / b;         no branches, one reciprocal
            if (!ordinary(a, b, c)) goto first;
            q1 = q1';  q2 = q2';
            e' = exp(q2);                      only the usual way through
            if (!ordinary(q2)) goto second;
            e = e';
            goto done;
    first:  q1 = a / b;  q2 = c / b;           the original, untouched
    second: e = exp(q2);
    done:

A thread that fails a test stays in the original until the run ends. That keeps the copies next to
each other, since ptxas lays out a block before the one that it leads to, and it stops ptxas from
holding a copy's intermediate values for the original to use.
"""

from collections import defaultdict
from collections.abc import Iterator

from regwise.flow.graph import predecessors
from regwise.model.errors import PlanError
from regwise.model.passes import Divide, Move
from regwise.ptx.syntax import Brace, Function, Instruction, Label, Statement
from regwise.rewrite.dividing.quotients import is_division
from regwise.rewrite.dividing.shortcuts import Shortcut, Stretch, Territory
from regwise.rewrite.editing.editor import Editor, make
from regwise.rewrite.subject import Rewritten, Subject, source_of

_FARTHEST = 150
"""The most steps that are copied to get from one test to the next."""


def divide(subject: Subject, settings: Divide) -> Rewritten:
    kernel = subject.kernel
    territory, editor, gaps = Territory(kernel, settings.branches), Editor(kernel), _gaps(kernel)
    inserted: dict[int, list[Statement]] = defaultdict(list)
    moves = []
    for start, stretches in _Runs(territory, editor, gaps, settings.group):
        moves.append(_move(kernel.name, territory.instructions[start], stretches))
        entry: list[Statement] = []
        for stretch in stretches:
            original, onward = editor.label(), editor.label()
            skip = [make("bra", original.symbol)] if entry else []
            live = territory.liveness.live_before(stretch.end)
            code = stretch.written(live, original.symbol, onward.symbol)
            inserted[gaps[start]] += [*skip, *entry, *code, original]
            start, entry = stretch.end, [onward]
        inserted[gaps[start]][:0] = entry
    if not moves:
        raise PlanError("it has no correctly rounded division or square root, nor exp or the like")
    body = [s for n, old in enumerate(kernel.statements) for s in (*inserted.get(n, ()), old)]
    editor.function = kernel.with_statements(body)
    return Rewritten(subject.module.with_function(editor.finish()), tuple(moves))


class _Runs:
    """Each run as its first place, and stretches that start where the last one ends."""

    def __init__(
        self, territory: Territory, editor: Editor, gaps: dict[int, int], group: int
    ) -> None:
        self._territory, self._editor, self._gaps, self._group = territory, editor, gaps, group
        self._sources = predecessors(territory.flow.successors)
        self._covered: set[int] = set()

    def __iter__(self) -> Iterator[tuple[int, list[Stretch]]]:
        territory = self._territory
        for place in territory.in_order():
            is_test = place in territory.taken or is_division(territory.instructions[place])
            if is_test and self._may_start(place) and (stretches := self._run(place)):
                yield place, stretches

    def _may_start(self, place: int) -> bool:
        if place in self._covered or place not in self._gaps:
            return False
        # ptxas would not fuse an unrounded product with a sum that is now in another block.
        frozen = self._territory.frozen
        return not frozen or frozen.isdisjoint(self._territory.liveness.live_before(place))

    def _run(self, place: int) -> list[Stretch]:
        """One rare branch alone is not worth a copy, nor is anything after the last test."""
        stretches: list[Stretch] = []
        blocks: set[int] = set()
        pending: list[int] = []
        kept = worth = idle = 0
        while found := self._stretch(place, blocks, _FARTHEST - idle):
            stretch, places = found
            stretches.append(stretch)
            place, pending = stretch.end, pending + places
            blocks.update(self._territory.block_of[each] for each in places)
            worth += 2 * stretch.divisions + stretch.branches
            idle = 0 if stretch.divisions or stretch.branches else idle + len(places)
            if not idle and worth > 1:
                self._covered.update(pending)
                kept, pending = len(stretches), []
        return stretches[:kept]

    def _stretch(
        self, place: int, earlier: set[int], reach: int
    ) -> tuple[Stretch, list[int]] | None:
        """With the places that it covers. It ends after its last test, if it has any."""
        territory, shortcut = self._territory, Shortcut(self._territory, self._editor)
        places: list[int] = []
        blocks, best, ended = earlier.copy(), None, 0
        while reach > 0 and ended < self._group and self._may_enter(place, blocks):
            tests, following = shortcut.tests, shortcut.add_step(place)
            if following is None or following >= len(territory.instructions):
                break
            passed = territory.places_of_step(place)
            places += passed
            blocks.update(territory.block_of[each] for each in passed)
            place, reach = following, _FARTHEST if shortcut.tests > tests else reach - 1
            if place in self._gaps and (shortcut.tests > ended or not shortcut.tests):
                best, ended = (shortcut.so_far(place), places.copy()), shortcut.tests
        return best

    def _may_enter(self, place: int, blocks: set[int]) -> bool:
        """A run stops where other paths join it, so that a warp's threads still meet there."""
        block = self._territory.block_of[place]
        is_inside = place != self._territory.flow.blocks[block].start
        return not blocks or is_inside or blocks.issuperset(self._sources[block])


def _gaps(function: Function) -> dict[int, int]:
    """By place, the statement before which a label stands for it and is outside all braces."""
    gaps: dict[int, int] = {}
    depth = place = 0
    for number, statement in enumerate(function.statements):
        if isinstance(statement, Label):
            gaps.pop(place, None)
        elif not depth and (isinstance(statement, Instruction) or statement is Brace.OPEN):
            gaps[place] = number
        depth += (statement is Brace.OPEN) - (statement is Brace.CLOSE)
        place += isinstance(statement, Instruction)
    return gaps


def _move(name: str, first: Instruction, stretches: list[Stretch]) -> Move:
    counts = {
        ("division or root", "divisions and roots"): sum(each.divisions for each in stretches),
        ("rare branch", "rare branches"): sum(each.branches for each in stretches),
    }
    text = ", ".join(f"{count} {words[count > 1]}" for words, count in counts.items() if count)
    source = source_of(first.location)
    return Move(action="straightened", function=name, source=source, text=text)
