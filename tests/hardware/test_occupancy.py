import random
import subprocess
from pathlib import Path

import pytest

from regwise.hardware.architectures import ARCHITECTURES, architecture
from regwise.hardware.occupancy import largest_block, occupancy, register_steps
from regwise.model.errors import RegwiseError
from regwise.model.occupancy import Step
from regwise.toolchain.tools import find_tool, toolkit_directory

LIMIT_BITS = {"warps": 1, "registers": 2, "shared": 4, "blocks": 8, "barriers": 16}


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    program = tmp_path_factory.mktemp("oracle") / "oracle"
    source = Path(__file__).with_name("occupancy_oracle.cpp")
    include = next(toolkit_directory().glob("**/include/cuda_occupancy.h")).parent
    subprocess.run([find_tool("c++").path, f"-I{include}", source, "-o", program], check=True)

    def ask(arch, questions):
        limits = architecture(arch)
        device = (*divmod(int(arch[3:]), 10), limits.max_warps, limits.shared_bytes)
        rows = [(*device, limits.reserved_shared_bytes), *questions]
        text = "\n".join(" ".join(str(-1 if n is None else n) for n in row) for row in rows)
        answers = subprocess.run([program], input=text, text=True, capture_output=True, check=True)
        return [tuple(map(int, line.split())) for line in answers.stdout.splitlines()]

    return ask


def sweep(arch):
    """Both sides of every register step at every warp count, then random mixtures of everything."""
    counts = [0, 255, *(count + over for count in range(8, 255, 8) for over in (0, 1))]
    questions = [(count, 32 * warps, 0, 1, None) for count in counts for warps in range(1, 33)]
    choose = random.Random(arch)
    most = architecture(arch).max_block_shared_bytes
    # The header of CUDA 13.0 gives sm_103 twice the barriers that later ones do.
    barriers = 1 if arch == "sm_103" and find_tool("nvcc").release < (13, 5) else 16
    for _ in range(2000):
        shared = most // choose.randint(1, 40) // 128 * 128 + choose.choice([-1024, 0, 1, 77])
        questions.append(
            (
                choose.choice([choose.randint(1, 64), choose.randint(1, 255)]),
                choose.choice([choose.randint(1, 128), choose.randint(1, 1024)]),
                choose.choice([0, shared, shared]),
                choose.choice([1, choose.randint(0, barriers)]),
                choose.choice([None, choose.randint(0, 100)]),
            )
        )
    return questions


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_equals_nvidias_calculator(arch, oracle, toolkit_architectures):
    if arch not in toolkit_architectures and arch != "sm_101":
        pytest.skip(f"this toolkit does not know {arch}")
    questions = sweep(arch)
    for question, (blocks, limits) in zip(questions, oracle(arch, questions), strict=True):
        registers, block, shared, barriers, carve_out = question
        result = occupancy(arch, registers, block, shared, barriers=barriers, carve_out=carve_out)
        assert result.blocks == blocks, question
        assert LIMIT_BITS[result.limit] & limits, question


@pytest.mark.parametrize("arch", ["sm_75", "sm_86", "sm_90", "sm_120"])
def test_steps_are_real_and_nearest(arch, oracle):
    claims = []
    for registers, block, shared, barriers, carve_out in sweep(arch)[-1000:]:
        now = occupancy(arch, registers, block, shared, barriers=barriers, carve_out=carve_out)
        # Registers, shared bytes, and the block counts that they may give.
        points = []
        if up := now.step_up:
            points.append((up.registers, up.shared_bytes, [up.blocks]))
            assert up.blocks > now.blocks
            if up.registers < registers:
                points.append((up.registers + 1, up.shared_bytes, range(now.blocks + 1)))
            if up.shared_bytes < shared:
                points.append((up.registers, up.shared_bytes + 1, range(now.blocks + 1)))
        else:
            points.append((1, 0, [now.blocks]))
        if ceiling := now.register_ceiling:
            points.append((ceiling, shared, [now.blocks]))
            if ceiling < 255:
                points.append((ceiling + 1, shared, [now.step_down.blocks if now.step_down else 0]))
        if down := now.step_down:
            points.append((down.registers, shared, [down.blocks]))
        claims += [((r, block, s, barriers, carve_out), allowed) for r, s, allowed in points]
    answers = oracle(arch, [question for question, _ in claims])
    for (question, allowed), (blocks, _) in zip(claims, answers, strict=True):
        assert blocks in allowed, question


def test_largest_block_is_the_last_that_launches(oracle):
    sizes = {count: largest_block("sm_90", count) for count in range(256)}
    fitting = [(count, size, 0, 1, None) for count, size in sizes.items()]
    beyond = [(count, size + 1, 0, 1, None) for count, size in sizes.items()]
    assert all(blocks for blocks, _ in oracle("sm_90", fitting))
    assert not any(blocks for blocks, _ in oracle("sm_90", beyond))


def test_register_steps_leave_out_what_cannot_launch():
    assert register_steps("sm_90a", 512) == [Step(128, 1), Step(64, 2), Step(40, 3), Step(32, 4)]
    assert register_steps("sm_90", 256, 100_000) == [Step(255, 1, 100_000), Step(128, 2, 100_000)]
    assert register_steps("sm_90", 256, 300_000) == []


def test_registers_are_not_blamed_at_full_occupancy():
    assert occupancy("sm_90", 32, 256).limit == "warps"


@pytest.mark.parametrize(
    "needs", [(256, 32, 0), (-1, 32, 0), (32, 0, 0), (32, 1025, 0), (32, 32, -1)]
)
def test_impossible_needs_are_refused(needs):
    with pytest.raises(RegwiseError):
        occupancy("sm_90", *needs)
