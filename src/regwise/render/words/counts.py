"""The counts of a build that `fit` made, in words."""

from collections.abc import Iterator

from regwise.model.fit import Counts


def describe_counts(counts: Counts) -> Iterator[tuple[str, str]]:
    spills = counts.spills
    stored = (spills.store_bytes or 0) + (spills.builtin_store_bytes or 0)
    loaded = (spills.load_bytes or 0) + (spills.builtin_load_bytes or 0)
    local = f"{spills.store_bytes:,} B stored, {spills.load_bytes:,} B loaded" if stored else ""
    if stored + loaded and not (spills.store_bytes or spills.load_bytes):
        local = "only in routines such as division"
    shared = f"{spills.shared_store_bytes:,} B to shared" if spills.shared_store_bytes else ""
    spilled = "; ".join(filter(None, (local, shared))) or "none"
    yield "registers", str(counts.registers.allocated)
    yield "spills", "unknown" if spills.store_bytes is None else spilled
    yield "stack", "no fixed size" if counts.stack_bytes is None else _size(counts.stack_bytes)
    yield "shared", _size(counts.shared_bytes)


def _size(count: int) -> str:
    return f"{count:,} B" if count else "none"
