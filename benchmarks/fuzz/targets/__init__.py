"""The table of targets. `trials.Target` says what each has."""

from benchmarks.fuzz.targets.containers import Fatbins, HostFiles, Wheels
from benchmarks.fuzz.targets.cubins import Cubins, LineTables
from benchmarks.fuzz.targets.documents import Baselines, Budgets, Plans
from benchmarks.fuzz.targets.dwarf import DebugSections
from benchmarks.fuzz.targets.ptx import EmbeddedPtx, Ptx
from benchmarks.fuzz.targets.recordings import Recordings

TARGETS = {
    "ptx": Ptx,
    "embedded": EmbeddedPtx,
    "cubin": Cubins,
    "lines": LineTables,
    "dwarf": DebugSections,
    "fatbin": Fatbins,
    "host": HostFiles,
    "wheel": Wheels,
    "recording": Recordings,
    "plan": Plans,
    "baseline": Baselines,
    "budget": Budgets,
}
