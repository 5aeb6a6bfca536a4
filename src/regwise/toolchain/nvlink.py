"""The device link, which settles the registers and stack of relocatable code."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from regwise.model.errors import RegwiseError
from regwise.model.kernel import Recipe
from regwise.storage.scratch import scratch_folder
from regwise.toolchain.ptxas import read_cubin
from regwise.toolchain.running import run_tool


class Link(NamedTuple):
    cubin: bytes | None
    undefined: frozenset[str]
    """Why there is no cubin."""


def link(cubins: Sequence[bytes], others: Sequence[str], recipe: Recipe) -> Link:
    """`others` are objects, archives and library options. The linker is that beside the ptxas."""
    tools = recipe.ptxas.resolve().parent
    libraries = [f"-L{tools.parent / name}" for name in ("lib64", "lib")]
    with scratch_folder() as folder:
        inputs = [folder / f"unit{number}.cubin" for number in range(len(cubins))]
        for path, cubin in zip(inputs, cubins, strict=True):
            path.write_bytes(cubin)
        output = folder / "linked.cubin"
        # Going by an object's host code, it would drop the kernels that this does not launch.
        options = [f"--arch={recipe.arch}", "--ignore-host-info", *libraries]
        result = run_tool(
            tools / "nvlink",
            [*options, *inputs, *others, "-lcudadevrt", "-o", output],
            scratch=folder,
        )
        if result.returncode == 0:
            return Link(read_cubin(output), frozenset())
    if undefined := re.findall(r"Undefined reference to '([^']+)'", result.stderr):
        return Link(None, frozenset(undefined))
    said = " ".join(result.stderr.partition("\n")[0].partition(":")[2].split())
    raise RegwiseError(f"nvlink says: {said.replace(f'{folder}/', '') or 'nothing, and fails'}")
