"""The host sets a carve-out, so it goes into the launch stub that nvcc generates for `<<<>>>`."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path

_LAUNCH = """\
#define REGWISE_LAUNCH(percent, kernel, ...) { \\
  (void)cudaFuncSetAttribute((const void *)(kernel), \\
                             cudaFuncAttributePreferredSharedMemoryCarveout, percent); \\
  __cudaLaunch(kernel, ##__VA_ARGS__) }
"""


def set_carve_outs(embedded_fatbin: Path, carve_outs: Mapping[str, int]) -> list[str]:
    """Edit the stubs that include this generated file. Returns the kernels that have none."""
    missing = set(carve_outs)
    for path in embedded_fatbin.parent.glob("*.stub.c"):
        # Other compiles, other users' too, keep their files in the same folder.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if path.is_symlink() or not path.is_file():
                continue
            text = path.read_text(encoding="latin-1")
            if f'#include "{embedded_fatbin.name}"' in text:
                for name, percent in carve_outs.items():
                    text, count = _stub_of(name).subn(rf"\1REGWISE_LAUNCH({percent}, ", text)
                    missing -= {name} if count else set()
                path.write_text(_LAUNCH + text, encoding="latin-1")
    return sorted(missing)


def _stub_of(name: str) -> re.Pattern[str]:
    """A stub is named after the mangled kernel, even where the kernel has C linkage."""
    mangled = re.escape(name) if name.startswith("_Z") else rf"_Z{len(name)}{re.escape(name)}\w*"
    return re.compile(rf"(\b__device_stub_{mangled}\([^;{{]*\{{[^{{}}]*?)__cudaLaunch\(")
