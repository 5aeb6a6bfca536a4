"""A Warp kernel, forward and backward, compiled ahead of time by Warp's own NVRTC."""

from pathlib import Path
from typing import Any

import warp
from msgspec.structs import replace

from regwise.hardware.gpus import default_arch
from regwise.inputs.framework_build import Compiled, as_built, with_lines
from regwise.inputs.objects import not_a_kernel
from regwise.inputs.request import Request
from regwise.inputs.selection import select
from regwise.model.kernel import Kernel
from regwise.storage.scratch import scratch_folder
from regwise.storage.text import read_text


def read_object(target: Any, request: Request) -> list[Kernel]:
    if not isinstance(target, warp.Kernel):
        raise not_a_kernel(target)
    warp.init()
    arch = int((request.arch or default_arch()).removeprefix("sm_").rstrip("af"))
    built = _compile(target.module, arch)
    options, was_lined = target.module.options, target.module.options.get("lineinfo")
    try:
        options["lineinfo"] = True
        lined = built if was_lined else _compile(target.module, arch)
    finally:
        options["lineinfo"] = was_lined
    own = [name for name in built.names if name.startswith(f"{target.get_mangled_name()}_cuda_")]
    return [
        replace(
            with_lines(as_built(name, built, "Warp's NVRTC"), lined),
            language="warp",
            source=Path(target.func.__code__.co_filename),
            # The launch's bounds come first; a backward kernel's adjoints come last.
            parameters=("", *(argument.label for argument in target.adj.args)),
        )
        for name in select(request.pattern, own, "the Warp kernel")
    ]


def _compile(module: Any, arch: int) -> Compiled:
    with scratch_folder() as folder:
        for use_ptx in (False, True):
            warp.compile_aot_module(module, arch=arch, module_dir=folder, use_ptx=use_ptx)
        cubin, ptx = (next(folder.glob(pattern)) for pattern in ("*.cubin", "*.ptx"))
        return Compiled(cubin.read_bytes(), read_text(ptx).rstrip("\0"))
