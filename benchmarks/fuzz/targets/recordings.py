"""A recording, with one file changed: its manifest, journal, snapshot, code or memory."""

import json
import shutil
from pathlib import Path
from random import Random

from benchmarks.fuzz import commands
from benchmarks.fuzz.mutations import mutated_bytes
from benchmarks.fuzz.seeds import TESTS
from benchmarks.fuzz.targets.containers import parts_of_fatbin
from benchmarks.fuzz.targets.documents import Documents, as_json
from regwise.inputs import recorded_code
from regwise.inputs.recorded_code import recorded_kernel, route_to
from regwise.inputs.recording import open_recording
from regwise.tuning.outputs import why_uninformative
from regwise.tuning.sampling import kernels_that_matter, launch_weights

_LATER_ENTRIES = [
    {"type": "time", "shape": 0, "launches": 1, "nanoseconds": 9,
     "arguments": ["07"], "varied": ["01"]},
    {"type": "obstacle", "kernel": 0, "reason": "it uses a texture"},
    {"type": "problem", "reason": "the disk is full"},
]  # fmt: skip


class Recordings:
    share = 4

    def __init__(self, folder: Path) -> None:
        self._folder = shutil.copytree(TESTS / "samples/recording-1", folder)
        snapshot, *others = sorted(folder.glob("processes/*/snapshot-*.json"))
        for path in others:
            path.unlink()
        journal, manifest = snapshot.with_name("journal.jsonl"), folder / "recording.json"
        entries = [*map(json.loads, journal.read_text().splitlines()[:3]), *_LATER_ENTRIES]
        entries[0]["code"]["jit_options"] = [[0, 48], [7, 4]]
        self._documents = {
            manifest: Documents([json.loads(manifest.read_text())], as_json),
            snapshot: Documents([json.loads(snapshot.read_text())], as_json),
            journal: Documents([entries], lambda lines: "".join(f"{as_json(e)}\n" for e in lines)),
        }
        (self._code,) = folder.glob("code/*")
        self._seeds = {path: path.read_bytes() for path in sorted(folder.glob("*/" + "?" * 32))}
        self._seeds |= {path: path.read_bytes() for path in self._documents}
        self._choices = [manifest, *[snapshot, journal] * 6, *[self._code] * 3, *self._seeds]
        self._changed = manifest
        self.sequels = [(4, self._prepare_tuning), (1000, lambda _: commands.explain(folder))]

    def mutant(self, chance: Random) -> tuple[Path, bytes]:
        path = chance.choice(self._choices)
        if path in self._documents:
            return path, self._documents[path].mutant(chance)
        seed = self._seeds[path]
        if path == self._code:
            return path, mutated_bytes(chance, seed, parts_of_fatbin(seed))
        return path, seed[: chance.randrange(len(seed) + 1)]

    def read(self, mutant: tuple[Path, bytes]) -> None:
        commands.written(self._changed, self._seeds[self._changed])
        self._changed = commands.written(*mutant)
        recorded_code._unpack.cache_clear()  # it takes a digest to stand for one content
        open_recording(self._folder)

    def _prepare_tuning(self, _: object) -> None:
        """What `tune` works out before it needs a GPU."""
        for kernel in kernels_that_matter(open_recording(self._folder)):
            if kernel.samples:
                launch_weights(kernel, kernel.samples)
                why_uninformative(self._folder, kernel.samples[0].snapshot)
            if kernel.code and kernel.arch:
                recorded_kernel(self._folder, kernel.name, kernel.code, kernel.arch)
                route_to(self._folder, kernel.code, kernel.arch)
