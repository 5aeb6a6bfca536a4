"""Patches, proved by the real compiler and applied by the real `git apply`."""

import contextlib

import pytest
from msgspec.structs import replace

import regwise
from regwise.binary.cubin import Cubin
from regwise.model.passes import Park
from regwise.model.plan import Plan
from regwise.storage.plans import update_plans

FLAGS = ["-Iinclude"]
CAP = Plan(max_registers=64)


def apply(project, *sources, flags=FLAGS, **options):
    with contextlib.chdir(project):
        patch = regwise.apply(sources, flags=flags, **options)
    return patch, {change.demangled: change for change in patch.kernels}


def test_the_written_source_compiles_to_the_timed_code(project, write_plans, nvcc, launcher):
    tuned = write_plans(project / "main.cu", {"plain": CAP, "hidden": CAP}, FLAGS)
    before = (project / "main.cu").read_bytes()
    patch, changes = apply(project)
    assert (project / "main.cu").read_bytes() == before
    assert [change.patched for change in changes.values()] == [True, True]
    assert "+__global__ void __maxnreg__(64) plain(float* x, int rounds) {" in patch.diff

    assert apply(project, write=True)[0].written
    flags = ["-arch=sm_90", *FLAGS, "-cubin", "main.cu"]
    assert nvcc(*flags, cwd=project, launcher=launcher, arch=False).stderr == ""
    cubin = Cubin((project / "main.cubin").read_bytes())
    assert cubin.code_digest("_Z5plainPfi") == tuned["plain"].best.code
    again, changes = apply(project, write=True)
    assert (again.diff, again.written) == ("", False)
    assert "already" in changes["plain"].reason


def test_an_edit_saved_meanwhile_is_not_written_over(tmp_path, write_plans, monkeypatch):
    source = tmp_path / "k.cu"
    source.write_text("__global__ void k(float* x) { *x += 1; }\n")
    write_plans(source, {"k": CAP})

    def save_an_edit(*_):
        source.write_text("// edited")
        return ()

    monkeypatch.setattr("regwise.delivery.patcher.Patcher._refutations", save_an_edit)
    with pytest.raises(regwise.RegwiseError, match="was changed while"):
        apply(tmp_path, flags=[], write=True)
    assert source.read_text() == "// edited"


@pytest.mark.long
def test_own_bounds_keep_their_spelling_and_get_the_pragma(project, write_plans, nvcc):
    plan = Plan(max_threads=256, min_blocks=4, shared_spilling=True)
    write_plans(project / "main.cu", {"bounded": plan}, FLAGS)
    patch, _ = apply(project, write=True)
    assert "__launch_bounds__((BLOCK), 4)" in patch.diff
    assert "enable_smem_spilling" in patch.diff
    for flag in ("-G", "-rdc=true"):
        nvcc("-arch=sm_90", flag, *FLAGS, "-cubin", "main.cu", cwd=project, arch=False)


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.long(but_first=1)
def test_a_template_is_patched_only_with_one_plan_for_all(project, write_plans, absolute):
    flags = [f"-I{project / 'include'}"] if absolute else FLAGS
    write_plans(project / "main.cu", {"physics::generic<double>": CAP}, flags)
    patch, changes = apply(project, flags=flags)
    assert patch.diff == ""
    assert "also change physics::generic<float>" in changes["physics::generic<double>"].reason

    write_plans(project / "main.cu", {"physics::generic<float>": CAP}, flags)
    patch, changes = apply(project, flags=flags)
    assert {change.file for change in changes.values()} == {"include/mix.cuh"}
    assert patch.diff.count("__maxnreg__(64) generic") == 1


def test_an_instantiation_in_another_file_counts(project, write_plans):
    plans = {"physics::generic<double>": CAP, "physics::generic<float>": CAP}
    write_plans(project / "main.cu", plans, FLAGS)
    other = '#include "mix.cuh"\ntemplate __global__ void physics::generic(int*, int);\n'
    (project / "other.cu").write_text(other)
    _, changes = apply(project)
    assert "also change physics::generic<int>" in changes["physics::generic<float>"].reason


def test_code_that_was_not_timed_is_not_offered_without_a_recording(project, write_plans):
    tuned = write_plans(
        project / "main.cu", {"plain": CAP, "hidden": Plan(max_registers=56)}, FLAGS
    )
    plans = project / "regwise.toml"
    plans.write_text(plans.read_text().replace(tuned["hidden"].best.code, "other code"))
    patch, changes = apply(project)
    assert "no proof of gain" in changes["hidden"].reason
    assert ("__maxnreg__(64)" in patch.diff, "__maxnreg__(56)" in patch.diff) == (True, False)


@pytest.mark.long
def test_what_source_cannot_say_falls_back_or_goes_to_the_launcher(project, write_plans):
    plans = {"plain": (Plan(max_registers=56, carve_out=50), CAP), "bounded": CAP}
    write_plans(project / "main.cu", plans, FLAGS)
    patch, changes = apply(project)
    assert "__maxnreg__(64) plain" in patch.diff
    assert not changes["bounded"].patched
    assert "regwise-launch" in changes["bounded"].reason


def test_other_flags_than_the_builds_give_no_patch(project, write_plans):
    write_plans(project / "main.cu", {"plain": CAP}, FLAGS)
    patch, changes = apply(project, flags=[*FLAGS, "--ftz=true"])
    assert patch.diff == ""
    assert "give your build's flags" in changes["plain"].reason


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--plan", "absent.toml"], "no plan file"),
        (["-k", "plian"], "plain"),
        (["absent.cu"], "does not exist"),
        ([], "mix.cuh: No such file"),
    ],
)
def test_bad_input(project, write_plans, regwise_here, arguments, words):
    write_plans(project / "main.cu", {"plain": CAP}, FLAGS)
    result = regwise_here("apply", *arguments, cwd=project)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


@pytest.mark.long
def test_a_rewrite_is_left_to_the_launcher(project, write_plans):
    parked = Plan(max_threads=256, passes=(Park(pressure=48, shared_bytes=49152),))
    write_plans(project / "main.cu", {"plain": (parked, CAP), "hidden": parked}, FLAGS)
    patch, changes = apply(project)
    assert patch.diff.count("__maxnreg__(64)") == 1
    assert (changes["plain"].patched, changes["hidden"].patched) == (True, False)
    assert "is a rewrite, which only regwise-launch can apply" in changes["plain"].reason
    assert "reaches a build only through regwise-launch" in changes["hidden"].reason


def test_nothing_is_compiled_for_plans_that_are_all_rewrites(project, write_plans, regwise_here):
    parked = Plan(max_threads=256, passes=(Park(pressure=48, shared_bytes=49152),))
    write_plans(project / "main.cu", {"plain": parked}, FLAGS)
    (project / "main.cu").write_text("__global__ void plain( does not compile")
    result = regwise_here("apply", cwd=project)
    assert (result.returncode, result.stdout) == (0, "")
    assert "next: rebuild with `regwise-launch nvcc ...`" in result.stderr


@pytest.mark.long
def test_a_plan_that_was_never_timed_is_not_shown_with_a_speed(project, write_plans, regwise_here):
    tuned = write_plans(project / "main.cu", {"plain": CAP, "hidden": CAP}, FLAGS)
    run = dict.fromkeys(("gpu", "recording", "launches", "microseconds"))
    plain, hidden = (replace(t, **run, best=replace(t.best, speedup=None)) for t in tuned.values())
    hidden = replace(hidden, best=replace(hidden.best, code="other code"))
    update_plans(project / "regwise.toml", [plain, hidden])
    result = regwise_here("apply", "--", *FLAGS, cwd=project)
    assert "plain: patched, not timed" in result.stderr
    assert "hidden: not patched: patched, it compiles to other machine code" in result.stderr
    assert "×" not in result.stderr
