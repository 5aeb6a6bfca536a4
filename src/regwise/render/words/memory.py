"""A kernel's spills, stack and shared memory, in words."""

from regwise.model.report import KernelReport

_FRAME_ALIGNMENT = 16
_ONLY_SAVES = ", all by callees that keep their caller's registers"
_TO_SHARED = " in shared memory, which ptxas -v leaves out"
_IN_BUILTINS = " in routines such as division, which ptxas -v leaves out"


def describe_spills(kernel: KernelReport) -> list[str]:
    """A line for what `ptxas -v` counts, and one for each kind that it leaves out."""
    spills = kernel.spills
    if spills.store_bytes is None:
        return ["unknown"]
    kinds = {entry.kind for entry in kernel.traffic or ()}
    only_saves = "save" in kinds and "spill" not in kinds
    groups = [
        (spills.store_bytes, spills.load_bytes, _ONLY_SAVES if only_saves else ""),
        (spills.shared_store_bytes, spills.shared_load_bytes, _TO_SHARED),
        (spills.builtin_store_bytes, spills.builtin_load_bytes, _IN_BUILTINS),
    ]
    return [
        f"{stored:,} B stored, {loaded:,} B loaded{remark}"
        for stored, loaded, remark in groups
        if stored or loaded
    ] or ["none"]


def describe_stack(kernel: KernelReport) -> str:
    size, slots = kernel.stack_bytes, kernel.spills.slot_bytes
    if not size:
        return "no fixed size" if size is None else "none"
    others = [entry.place for entry in kernel.traffic or () if entry.kind == "other"]
    other = "local arrays, or values whose address is taken"
    if others and all(place.is_in_library for place in others):
        other = "a CUDA library routine, or values whose address is taken"
    if kernel.spills.store_bytes == 0 and not kernel.spills.builtin_store_bytes:
        return f"{size:,} B, no spills: for {other}"
    if slots is None:
        return f"{size:,} B on the deepest chain of calls"
    if size - slots < _FRAME_ALIGNMENT and not others:
        return f"{size:,} B, all for spills"
    return f"{size:,} B: {slots:,} B for spills, the rest for {other}"


def describe_shared(kernel: KernelReport) -> str:
    dynamic = kernel.launch.dynamic_shared_bytes if kernel.launch else 0
    at_launch = "for arguments" if kernel.language == "opencl" else "dynamic"
    sizes = [(kernel.shared_bytes, "static"), (dynamic, at_launch)]
    parts = [f"{size:,} B {kind}" for size, kind in sizes if size]
    if dynamic is None:
        what = "arguments" if kernel.language == "opencl" else "dynamic"
        parts.append(f"{what} of unknown size (taken as 0; set it with --dynamic-shared)")
    return ", ".join(parts) or "none"
