"""Every code has a text, a case and a row in the manual, and near misses stay silent."""

import re
from pathlib import Path

import msgspec
import pytest

from regwise.analysis.findings.table import RULES
from regwise.render.help import read_texts

CHECKOUT = Path(__file__).parents[3]
STAGES = CHECKOUT / "examples/stages.cu"
SETTINGS = {
    "local_memory.cu": {},
    "pressure.cu": {"block": 256},
    "flagged.cu": {"block": 32},
    "branches.cu": {},
    "constants.cu": {},
    "indices.cu": {},
    "hopper.cu": {"arch": "sm_90a"},
    "relocatable.cu": {},
    STAGES: {"block": 256},
}
CASES = {
    "spill": ("pressure.cu", "beyond_255", {}),
    "indexed-array": ("local_memory.cu", "histogram", {}),
    "escaped-address": ("local_memory.cu", "escapes", {}),
    "copied-parameter": ("local_memory.cu", "copies", {}),
    "volatile-local": ("local_memory.cu", "steered", {}),
    "library-frame": ("local_memory.cu", "sine", {}),
    "recursion": ("local_memory.cu", "recurses", {}),
    "costly-branch": ("branches.cu", "debug_print", {}),
    "cannot-launch": ("pressure.cu", "large", {"block": 512, "kernel": "large"}),
    "occupancy-step": ("pressure.cu", "just_over", {}),
    "too-few-registers": ("flagged.cu", "obeys", {}),
    "wide-index": ("indices.cu", "chase<unsigned long>", {}),
    "repeated-constant": ("constants.cu", "under_a_branch", {}),
    "ignored-setting": ("flagged.cu", "overrides", {}),
    "split-point": (STAGES, "two_stages", {}),
    "unlinked": ("relocatable.cu", "calls_out", {}),
}


def test_the_table_the_texts_the_cases_and_the_manual_have_the_same_codes():
    manual = (CHECKOUT / "docs/findings.md").read_text().partition("\n## ")[0]
    assert set(RULES) == set(read_texts()) == set(CASES)
    assert re.findall(r"^\| `([a-z-]+)` \|", manual, re.MULTILINE) == list(RULES)
    for code, rule in RULES.items():
        assert rule.find.__module__.endswith(code.replace("-", "_"))


@pytest.mark.parametrize("code", CASES)
def test_a_case_gives_the_code_with_its_line_and_a_remedy(explained, code):
    file, kernel, settings = CASES[code]
    finding = explained(file, **SETTINGS[file] | settings).only(kernel, code)
    line = Path(finding.file).read_text().splitlines()[finding.line - 1]
    assert finding.excerpt.text == " ".join(line.split())
    assert finding.excerpt.text[finding.excerpt.start : finding.excerpt.end].strip()
    assert finding.help == finding.remedies[0].text
    assert msgspec.to_builtins(finding).keys() >= {
        "code",
        "file",
        "line",
        "names",
        "message",
        "help",
    }


@pytest.mark.parametrize("file", SETTINGS, ids=lambda file: Path(file).name)
def test_near_misses_are_silent(explained, file):
    report = explained(file, **SETTINGS[file])
    silent = {name: report.codes(name) for name in report.kernels if name.startswith("silent")}
    assert silent
    assert silent == {name: [] for name in silent}
