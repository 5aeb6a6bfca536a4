"""The result of `apply`: the diff alone on standard output, and what it rests on beside it."""

import sys

from regwise.model.patch import Patch
from regwise.render.console import stderr
from regwise.render.words.launcher import rebuild_with
from regwise.toolchain.abridging import abridge


def print_patch(patch: Patch, plan_file: str) -> None:
    sys.stdout.buffer.write(patch.diff.encode(errors="surrogateescape"))
    sys.stdout.buffer.flush()
    for change in patch.kernels:
        gain = f"{change.speedup:.2f}×" if change.speedup else "patched, not timed"
        state = gain if change.patched else "not patched"
        stderr.print(f"{abridge(change.demangled)}: {state}: {change.reason}")
    if patch.written:
        changed = (change.file for change in patch.kernels if change.file)
        stderr.print(f"wrote {', '.join(dict.fromkeys([*patch.modules, *changed]))}")
        step = "rebuild" if patch.diff else "have the program load it"
        stderr.print(f"next: {step}, and see the gain with `regwise record -- YOUR_PROGRAM`")
    elif patch.diff or patch.modules:
        stderr.print("next: add --write to make these changes")
    elif any("regwise-launch" in change.reason for change in patch.kernels):
        stderr.print(f"next: {rebuild_with(plan_file)}")
