"""Whole commands, from a file to the printed report."""

from pathlib import Path

import regwise
from regwise.render.json import print_json
from regwise.render.scan_data import print_scan_csv, print_scan_json
from regwise.render.terminal.explain.report import print_report
from regwise.render.terminal.scan import print_problems, print_scan


def explain(path: Path) -> None:
    report = regwise.explain(path, overview=True)
    print_report(report, in_full=True)
    print_json(report)


def scan(path: Path) -> None:
    found = regwise.scan(path)
    print_scan(found)
    print_problems(found)
    print_scan_json(found, None)
    print_scan_csv(found, None)


def written(path: Path, content: bytes) -> Path:
    """As a new file: ext4 flushes one that is cut short and written again."""
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    return path
