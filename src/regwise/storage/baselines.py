"""Reading and writing a baseline: JSON with a kernel a line, so that a change is easy to review."""

import json
from pathlib import Path

import msgspec

from regwise.model.check import BASELINE_FORMAT, Baseline
from regwise.storage.atomic import write_atomically
from regwise.storage.documents import Format

_BASELINE = Format(
    name="a baseline",
    record=Baseline,
    help="`regwise check PATH --update-baseline` writes one where there is no such file",
    limit_bytes=256 << 20,
    newest=("format", BASELINE_FORMAT),
)


def read_baseline(path: Path) -> Baseline:
    return _BASELINE.read(path)


def write_baseline(path: Path, baseline: Baseline) -> None:
    kernels = ",\n".join(f"    {json.dumps(msgspec.to_builtins(k))}" for k in baseline.kernels)
    text = (
        f'{{\n  "format": {baseline.format},\n'
        f'  "ptxas_version": {json.dumps(baseline.ptxas_version)},\n'
        f'  "kernels": [\n{kernels}\n  ]\n}}\n'
    )
    write_atomically(path, text.encode())
