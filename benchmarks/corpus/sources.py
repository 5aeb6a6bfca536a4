"""The table of generators, and their results."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from benchmarks.corpus import cub, cutlass, gri, hashcat, lbmpy, nvrtc, triton, warp
from benchmarks.corpus.entry import Entry
from benchmarks.corpus.packages import corpus_directory
from regwise.model.errors import RegwiseError
from regwise.storage.atomic import write_atomically

GENERATORS: dict[str, Callable[[Path], Entry]] = {
    "cub": cub.generate,
    "triton": triton.generate,
    "nvrtc": nvrtc.generate,
    "warp": warp.generate,
    "cutlass": cutlass.generate,
    "hashcat": hashcat.generate,
    "gri": gri.generate,
    "lbmpy": lbmpy.generate,
}


def load(name: str) -> Entry:
    """Generate on first use. Delete the entry's folder to generate it again."""
    if name not in GENERATORS:
        raise RegwiseError(f"the corpus has no {name}", help=f"it has {', '.join(GENERATORS)}")
    folder = corpus_directory() / name
    record = folder / "entry.json"
    if not record.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(record, msgspec.json.encode(GENERATORS[name](folder), enc_hook=str))
    return msgspec.json.decode(record.read_bytes(), type=Entry, dec_hook=lambda _, path: Path(path))
