"""`fit` on real kernels. ptxas, cuobjdump and `explain` on its output are the oracles."""

import json
import re
import shutil
import subprocess
from concurrent.futures import Executor, Future
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

import regwise
from regwise.fitting.subjects import load
from regwise.model.plan import Plan
from regwise.storage.plans import read_plans
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.tools import find_tool


def promised(kernel):
    registers, spills = kernel.registers.allocated, kernel.spills.store_bytes
    return registers, kernel.stack_bytes, spills, kernel.shared_bytes


def names(rows, action=None):
    return {name for row in rows if not action or row.action == action for name in row.names}


def left_registers(path):
    """Those that the file stores to shared memory, and those that ptxas spills from it."""
    parked = re.findall(r"st\.volatile\.shared\S* \[.*?\], (.*);", Path(path).read_text())
    (report,) = regwise.explain(path, kernel="relax").kernels
    spilled = {register for row in report.spilled for register in row.ptx}
    return {name.partition("$")[0] for name in (*re.findall(r"%[\w$]+", str(parked)), *spilled)}


def test_the_budget_is_met_by_parking_what_the_loop_does_not_read(fit, kernels, plain_ptxas):
    result = fit(kernels, kernel="relax", blocks=5)
    (relax,) = result.kernels
    assert (result.met, relax.occupancy.blocks) == (True, 5)
    assert relax.before.occupancy.blocks < 5
    assert {f"hot[{n}]" for n in range(20)} <= names(relax.stayed)
    assert any(name.startswith("cold[") for name in names(relax.moved))
    assert names(relax.stayed).isdisjoint(names(relax.moved))

    Path("stock.ptx").write_text(compile_to_ptx(kernels, (), "sm_90").ptx)
    stock = plain_ptxas("stock.ptx", "-arch=sm_90")
    assert stock["relax"] == promised(relax.before)
    assert plain_ptxas("out.ptx", *result.ptxas) == stock | {"relax": promised(relax)}


def test_what_is_kept_and_parked_is_so_in_the_machine_code(fit, kernels):
    result = fit(
        kernels, kernel="relax", registers=64, keep="cold[0..3,35]", park="body,hot[3]", budget=600
    )
    (relax,) = result.kernels
    assert result.met
    assert relax.registers.allocated <= 64
    assert {"body.mass", "body.charge", "hot[3]"} <= names(relax.moved, "parked")
    outcomes = {priority.name: set(priority.ptx) for priority in relax.priorities}
    assert len(outcomes["cold[0..3,35]"]) == 5
    assert outcomes["cold[0..3,35]"].isdisjoint(left_registers("out.ptx"))
    assert outcomes["body"] <= left_registers("out.ptx")


@pytest.mark.long
def test_the_lowest_ranked_is_given_up_though_it_is_read_sooner(fit, kernels):
    result = fit(kernels, kernel="relax", registers=48, keep="cold[26..35],cold[0..25]", budget=600)
    first, last = result.kernels[0].priorities
    assert (result.met, first.met, last.met) == (False, True, False)
    assert set(first.ptx).isdisjoint(left_registers("out.ptx"))
    assert not set(last.ptx).isdisjoint(left_registers("out.ptx"))
    assert "`cold[0..25]` is not kept" in result.kernels[0].reasons[0]
    assert not Path("regwise.toml").exists()


def test_the_search_ends_at_its_budget_though_no_further_work_ever_does(fit, kernels, monkeypatch):
    class Stalling(Executor):
        """Builds the three stock plans and the first rewrite, and leaves all else waiting."""

        submitted = 0

        def submit(self, work, *arguments):
            self.submitted += 1
            future = Future()
            if self.submitted <= 4:
                future.set_result(work(*arguments))
            return future

    executor = Stalling()
    monkeypatch.setattr("regwise.fitting.fit.build_workers", lambda _: executor)
    # The clock stands still until more is asked for, and then runs fast.
    ticks = count(step=0.5)
    clock = SimpleNamespace(monotonic=lambda: next(ticks) if executor.submitted > 4 else 0)
    for module in ("fitting.kernel", "fitting.scorer", "search.loop", "search.builds"):
        monkeypatch.setattr(f"regwise.{module}.time", clock)
    (relax,) = fit(kernels, kernel="relax", blocks=5, keep="cold", budget=1).kernels
    assert executor.submitted > 4
    assert relax.occupancy.blocks == 5


def test_dynamic_shared_memory_leaves_less_room(fit, kernels):
    (relax,) = fit(kernels, kernel="relax", blocks=4, dynamic_shared_bytes=46 * 1024).kernels
    assert relax.met
    assert relax.shared_bytes <= 2 * 1024
    assert relax.occupancy.shared_bytes == relax.shared_bytes + 46 * 1024


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"block": 128, "blocks": 17}, "only 16 of 17 blocks fit: .* holds 64 warps"),
        ({"block": 128, "blocks": 6, "dynamic_shared_bytes": 48000}, "48,000 B of shared"),
        ({"block": 128, "registers": 2}, "ptxas went no lower than"),
        ({"block": 256, "blocks": 1}, "launch bounds allow 128 threads, not 256"),
    ],
)
def test_what_cannot_be_met_has_a_reason(fit, kernels, options, words):
    result = fit(kernels, kernel="neighbour", **options)
    assert not result.met
    assert re.search(words, result.kernels[0].reasons[0])


def test_a_variable_that_is_optimised_away_is_kept_and_cannot_be_parked(fit, kernels):
    for wish, met in (("keep", True), ("park", False)):
        (outcome,) = (
            fit(kernels, kernel="relax", blocks=1, **{wish: "unused"}).kernels[0].priorities
        )
        assert (outcome.met, outcome.reason) == (met, "it is optimised away")


def test_a_kernel_that_fits_loses_its_earlier_plan(fit, kernels, write_plans):
    source = Path(shutil.copy(kernels, Path.cwd()))
    write_plans(source, dict.fromkeys(("relax", "neighbour"), Plan(max_registers=32)))
    result = fit(source, kernel="relax", blocks=1)
    assert (result.met, result.kernels[0].plan, result.plan_file) == (True, Plan(), None)
    assert "timed at 1.25×" in result.notes[0]
    assert [tuned.name for tuned in read_plans(Path("regwise.toml"))] == ["neighbour"]


def test_ptx_without_lines_is_fitted_by_its_registers(fit, kernels, plain_ptxas):
    text = compile_to_ptx(kernels, (), "sm_90").ptx
    Path("in put.ptx").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    kept, parked = re.findall(r"ld\.global\.\w32\s+(%\w+)", text)[:2]
    result = fit("in put.ptx", block=128, registers=96, keep=[kept], park=[parked], kernel="relax")
    assert result.met
    assert {kept, parked} & left_registers("out.ptx") == {parked}
    assert plain_ptxas("out.ptx", "-arch=sm_90")["relax"] == promised(result.kernels[0])


@pytest.mark.parametrize(("wish", "shared_bytes"), [("keep", 0), ("park", 24 * 4 * 256)])
def test_an_array_in_local_memory_is_moved_by_its_name(
    fit, marked, plain_ptxas, wish, shared_bytes
):
    (counted,) = fit(marked, kernel="counted", blocks=2, **{wish: "bins"}).kernels
    assert (counted.met, counted.before.stack_bytes) == (True, 96)
    assert names(counted.moved, "promoted") == {"bins"}
    assert plain_ptxas("out.ptx", "-arch=sm_90")["counted"][1:] == (0, 0, shared_bytes)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"blocks": 2, "keep": "clod"}, r"no variable `clod`\nhelp: the nearest names: cold"),
        ({"blocks": 2, "park": "body.mas"}, "body.mass"),
        ({"blocks": 2, "keep": "hot[20]"}, r"no variable `hot\[20\]`"),
        ({"blocks": 2, "keep": "hot", "park": "hot[0..19]"}, "both kept and parked"),
        ({}, "one budget"),
        ({"blocks": 2, "registers": 64}, "one budget"),
        ({"registers": 256}, "1 to 255"),
        ({"blocks": 0}, "1 or more"),
        ({"blocks": 2, "budget": float("nan")}, "positive number"),
        ({"blocks": 2, "block": None}, "relax has no launch bounds"),
        ({"blocks": 2, "flags": ["-rdc=true"]}, "relocatable code"),
        ({"blocks": 2, "output": "absent/out.ptx"}, "cannot be written"),
        ({"blocks": 2, "output": "regwise.toml"}, "would overwrite"),
    ],
)
def test_bad_input_writes_nothing(fit, kernels, options, words):
    with pytest.raises(regwise.RegwiseError, match=words):
        fit(kernels, kernel="relax", **options)
    assert not list(Path().iterdir())


def test_the_input_is_not_overwritten_and_a_cubin_is_refused(fit, kernels):
    Path("k.cubin").write_bytes(load(kernels, None, "sm_90", ())[0].cubin.data)
    with pytest.raises(regwise.RegwiseError, match="would overwrite the input"):
        fit("k.cubin", blocks=2, output="./k.cubin")
    with pytest.raises(regwise.RegwiseError, match="is a cubin"):
        fit("k.cubin", blocks=2)


@pytest.mark.usefixtures("fit")
def test_the_launcher_builds_what_the_command_promised(regwise_cli, kernels, nvcc, launcher):
    options = ["--arch=sm_90", "--block=128", "--registers=56", "--park=body", "--budget=0.01"]
    run = regwise_cli("fit", kernels, *options, "--json")
    assert run.returncode == 0, run.stderr
    results = {kernel["name"]: kernel for kernel in json.loads(run.stdout)["kernels"]}
    assert results["neighbour"]["plan"] == {}

    log = nvcc("-arch=sm_90", "-c", kernels, launcher=launcher, arch=False).stderr
    assert "rewritten, not timed; a block may now have at most 128 threads" in log
    command = [find_tool("cuobjdump").path, "-res-usage", "kernels.o"]
    usage = subprocess.check_output(command, text=True)
    built = re.search(r"Function relax:\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)", usage).groups()
    relax, reserved = results["relax"], 1024
    counts = relax["registers"]["allocated"], relax["stack_bytes"], relax["shared_bytes"] + reserved
    assert tuple(map(int, built)) == counts


@pytest.mark.usefixtures("fit")
def test_the_command_exits_1_with_the_nearest_result(regwise_here, kernels):
    options = ["--arch=sm_90", "-k", "neighbour", "--block=256", "--blocks=2", "-o", "near.ptx"]
    run = regwise_here("fit", kernels, *options)
    assert run.returncode == 1
    assert "reason      its launch bounds allow 128 threads" in run.stdout
    assert [path.name for path in Path().iterdir()] == ["near.ptx"]


def test_a_kernel_that_trades_registers_gets_no_other_cap(fit):
    Path("trading.ptx").write_text(""".version 8.0\n.target sm_90a\n.address_size 64
        .visible .entry k(.param .u64 out) .maxntid 384 .minnctapersm 1 {
            .reg .b32 %r; .reg .b64 %out; .reg .pred %p;
            ld.param.u64 %out, [out]; mov.u32 %r, %tid.x; setp.lt.u32 %p, %r, 128;
            @%p bra producer;
            setmaxnreg.inc.sync.aligned.u32 232; st.global.u32 [%out], %r; ret;
        producer:
            setmaxnreg.dec.sync.aligned.u32 40; st.global.u32 [%out+4], %r; ret;
        }""")
    result = fit("trading.ptx", arch="sm_90a", block=384, registers=128)
    assert (result.met, result.kernels[0].plan) == (False, Plan())
    assert "could hang" in result.kernels[0].reasons[0]
