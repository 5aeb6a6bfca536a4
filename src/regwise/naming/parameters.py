"""The names of a kernel's parameters, from its line records or from the one definition nearby."""

import re
from collections.abc import Iterator
from pathlib import Path

from regwise.inputs.source_tree import source_files
from regwise.naming.dataflow import heading
from regwise.naming.source.files import Sources, read_source
from regwise.naming.source.terms import Signature
from regwise.ptx.syntax import Module
from regwise.toolchain.demangle import bare_name

_FOLDERS_SEARCHED = 300


def parameter_names(module: Module, name: str, folder: Path) -> list[str] | None:
    """None rather than a guess: with a parameter pack, or with definitions that disagree."""
    kernel = module.function(name)
    start = heading(kernel)
    recorded = Sources(module, None).signature(start.file, start.line) if start else None
    signatures = [recorded] if recorded else _definitions(bare_name(name), folder)
    found = {tuple(s.parameters) for s in signatures if len(s.parameters) == len(kernel.params)}
    return list(found.pop()) if len(found) == 1 else None


def _definitions(word: str, folder: Path) -> Iterator[Signature]:
    from regwise.naming.source.c import CSource

    definition = re.compile(rb"__global__[^;{}]{0,400}?\b(%s)\s*\(" % re.escape(word.encode()))
    for path in source_files(folder, _FOLDERS_SEARCHED):
        content = read_source(path) or b""
        for match in definition.finditer(content):
            signature = CSource(content, {}).signature(content.count(b"\n", 0, match.start(1)) + 1)
            if signature and signature.name.rpartition("::")[2] == word:
                yield signature
