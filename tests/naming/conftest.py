import struct
from functools import cache
from pathlib import Path

import pytest

from regwise.model.kernel import Kernel
from regwise.naming.names import Names
from regwise.naming.twin.compiling import start_twin
from regwise.ptx.effects import accesses
from regwise.ptx.parser import parse
from regwise.ptx.syntax import Float
from regwise.toolchain.nvcc import compile_to_ptx

KERNELS = Path(__file__).with_name("kernels")


class Named:
    """A kernel's names, looked up by register or by a constant in the defining instruction."""

    def __init__(self, kernel, ptx, source, twin=None):
        self.module = parse(ptx)
        self.kernel = kernel
        record = Kernel(name=kernel, demangled=kernel, arch="sm_90", ptx=ptx, source=source)
        self.names = Names(record, self.module, twin)

    def where(self, test):
        return [
            self.names.of(function.name, register.name, instruction.line)
            for function in self.module.functions
            if function.name == self.kernel or not function.is_kernel
            for instruction in function.instructions
            for register in accesses(instruction).writes
            if register.type != "pred" and test(instruction, register)
        ]

    def register(self, name):
        return self.where(lambda _, register: register.name == name)[0]

    def tagged(self, number):
        constant = Float(int.from_bytes(struct.pack(">f", number)), 32)
        (name,) = set(self.where(lambda i, _: constant in i.operands[1:] and i.opcode != "mov"))
        return name

    def variable(self, name):
        (found,) = (variable for variable in self.names.variables if variable.name == name)
        return found


@pytest.fixture(scope="session")
def kernels():
    return KERNELS


@pytest.fixture(scope="session")
def from_ptx():
    return Named


@pytest.fixture(scope="session")
def named():
    @cache
    def make(kernel, twin=True, source=KERNELS / "variables.cu", twin_flags=()):
        started = start_twin(source, twin_flags, "sm_90") if twin else None
        ptx = compile_to_ptx(source, ["-lineinfo"], "sm_90").ptx
        return Named(kernel, ptx, source, started)

    return make
