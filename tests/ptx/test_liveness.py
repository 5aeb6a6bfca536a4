"""Liveness against its definition, by searching the paths of random programs."""

import random

from regwise.ptx.liveness import Liveness
from regwise.ptx.parser import parse
from regwise.ptx.pressure import peak_pressure

NAMES = "abcd"
LENGTH = 12


def random_program(rng):
    """Lines of PTX, each with what it reads, writes and kills, and where control goes next."""
    program = [("bra L1;", "", "", "", [1])]
    for index in range(1, LENGTH):
        guard = rng.choice(["", "@p "])
        written, read, target = rng.choice(NAMES), rng.choice(NAMES), rng.randrange(1, LENGTH)
        onward = [index + 1] if guard else []
        load = f"{guard}ld.global.b32 {written}, [{read}];"
        choices = [
            (load, read, written, "" if guard else written, [index + 1]),
            (f"{guard}bra L{target};", "", "", "", [target, *onward]),
            (f"{guard}ret;", "", "", "", onward),
        ]
        program += rng.choices(choices, weights=[8, 3, 1])
    return [*program, ("ret;", "", "", "", [])]


def reached(program, starts, stop_at_kill_of=None):
    seen, pending = set(), list(starts)
    while pending:
        if (index := pending.pop()) not in seen:
            seen.add(index)
            if program[index][3] != stop_at_kill_of:
                pending += program[index][4]
    return seen


def is_live(program, name, index):
    is_read = any(program[at][1] == name for at in reached(program, [index], name))
    writers = [line for line in program if line[2] == name]
    after_writes = reached(program, [following for line in writers for following in line[4]])
    return is_read and (not writers or index in after_writes)


def test_a_register_is_live_on_the_paths_from_a_write_to_a_read():
    rng = random.Random(4)
    for _ in range(300):
        program = random_program(rng)
        body = "\n".join(f"L{index}: {line[0]}" for index, line in enumerate(program))
        (kernel,) = parse(f".reg .b32 a, b, c, d; .reg .pred p;\n{body}").kernels
        liveness = Liveness(kernel)
        expected = [{n for n in NAMES if is_live(program, n, i)} for i in range(len(program))]
        found = [{r.name for r in liveness.live_before(i)} - {"p"} for i in range(len(program))]
        assert found == expected, body
        assert peak_pressure(kernel).registers == max(map(len, expected))


def test_a_result_in_a_register_is_live_at_the_return(kernels):
    liveness = Liveness(parse((kernels / "handwritten.ptx").read_text()).function("increment"))
    assert [{r.name for r in liveness.live_before(i)} for i in (0, 1)] == [{"value"}, {"result"}]


def test_accumulators_are_not_live_before_the_first_wgmma():
    (kernel,) = parse("mov.b64 %rd1, 0; wgmma.mma_async.f32 {%f1}, %rd1; st.f32 [0], %f1;").kernels
    liveness = Liveness(kernel)
    found = [{register.name for register in liveness.live_before(index)} for index in range(3)]
    assert found == [set(), {"%rd1"}, {"%f1"}]
