from functools import cache
from pathlib import Path

import pytest

from regwise import explain
from regwise.analysis.findings import trials

KERNELS = Path(__file__).parent / "kernels"
FLAGS = {"flagged.cu": ["-maxrregcount=40"], "relocatable.cu": ["-rdc=true"]}


class Explained:
    def __init__(self, report):
        self.kernels = {kernel.short_name: kernel for kernel in report.kernels}

    def codes(self, kernel):
        return [finding.code for finding in self.kernels[kernel].findings]

    def only(self, kernel, code):
        (finding,) = (each for each in self.kernels[kernel].findings if each.code == code)
        return finding


@pytest.fixture(scope="session")
def explained():
    """The findings for a file. These hold many cases each, so their trials are not rationed."""

    @cache
    def run(file, *, arch="sm_90", block=None, kernel=None):
        flags = ["-lineinfo", *FLAGS.get(file, ())] if str(file).endswith(".cu") else []
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(trials, "_SOURCE_COMPILES", 100)
            patch.setattr(trials, "_SPARE_INSTRUCTIONS", 10**6)
            report = explain(KERNELS / file, arch=arch, block=block, kernel=kernel, flags=flags)
        return Explained(report)

    return run


@pytest.fixture(scope="session")
def compiled(nvcc, tmp_path_factory):
    """One of those files as PTX or as a cubin."""

    @cache
    def run(file, suffix, arch, *flags):
        output = tmp_path_factory.mktemp("compiled") / f"{Path(file).stem}.{suffix}"
        nvcc(f"-arch={arch}", f"-{suffix}", *flags, KERNELS / file, "-o", output, arch=False)
        return output

    return run
