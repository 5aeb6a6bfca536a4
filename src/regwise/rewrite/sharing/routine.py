"""A cone as a function. Each value gets a register of its own, as the copies may differ there."""

from functools import partial

from regwise.ptx.effects import accesses
from regwise.ptx.syntax import (
    Arguments,
    Block,
    Function,
    Instruction,
    Label,
    Register,
    Statement,
    Symbol,
    Variable,
)
from regwise.ptx.types import type_bits
from regwise.rewrite.editing.editor import make, renamed
from regwise.rewrite.sharing.cones import Cone
from regwise.rewrite.sharing.steps import Step, Steps, Value


def call_for(cone: Cone, name: str) -> Instruction:
    arguments = Arguments(tuple(value.register for value in cone.inputs))
    return make("call", Arguments((cone.result.register,)), Symbol(name), arguments)


def routine_for(cone: Cone, name: str, steps: Steps) -> Function:
    writer = _Writer(steps)
    for value in cone.inputs:
        writer.held[value] = writer.new(value.register)
    for step in sorted(cone.steps, key=lambda step: step.places.start):
        writer.add(step)
    result = writer.new(cone.result.register)
    writer.copy(result, writer.held[cone.result])
    declared = [Variable("reg", each.type, each.name, 0) for each in writer.registers]
    count = len(cone.inputs)
    body = Block((*declared[count:-1], *writer.code, make("ret")))
    return Function("func", name, tuple(declared[:count]), (declared[-1],), body=body)


class _Writer:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self.registers: list[Register] = []
        self.held: dict[Value, Register] = {}
        self.code: list[Statement] = []

    def new(self, like: Register) -> Register:
        bits = type_bits(like.type)
        self.registers.append(
            Register(f"%s{len(self.registers)}", f"b{bits}" if bits != 1 else "pred")
        )
        return self.registers[-1]

    def copy(self, register: Register, source: Register) -> None:
        self.code.append(make(f"mov.{register.type}", register, source))

    def add(self, step: Step) -> None:
        names: dict[Register, Register] = {value.register: self.held[value] for value in step.reads}
        first = step.code[step.places.start]
        if len(step.places) == 1:
            sources = renamed(first.operands[1:], partial(self._name, names))
            names = {}
            results = renamed(first.operands[:1], partial(self._name, names))
            self.code.append(Instruction(first.opcode, first.modifiers, results + sources))
        else:
            self._add_branch(step, names)
        self.held |= {value: names[value.register] for value in step.writes}

    def _add_branch(self, step: Step, names: dict[Register, Register]) -> None:
        steps, places, name = self._steps, step.places, partial(self._name, names)
        for register in dict.fromkeys(r for i in step.code.values() for r in accesses(i).writes):
            if register in names:
                old, names[register] = names[register], self.new(register)
                self.copy(names[register], old)
        labels = {steps.targets[p]: Symbol(f"$L{p}", 0) for p in places if p in steps.targets}
        for place in places:
            if each := step.code.get(place):
                target = steps.targets.get(place)
                operands = (labels[target],) if target else renamed(each.operands, name)
                guard = renamed([each.guard], name)[0] if each.guard else None
                self.code.append(Instruction(each.opcode, each.modifiers, operands, guard))
            if place + 1 in labels:
                self.code.append(Label(labels[place + 1]))

    def _name(self, names: dict[Register, Register], register: Register) -> Register:
        """A constant is made again for each use."""
        if register in self._steps.constants:
            made = self._steps.instructions[self._steps.constants[register]]
            own = self.new(register)
            self.code.append(Instruction("mov", made.modifiers, (own, made.operands[1])))
            return own
        if register not in names:
            names[register] = self.new(register)
        return names[register]
