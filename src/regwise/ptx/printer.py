"""A `Module` to PTX text that assembles to the same machine code as the text it was read from."""

from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

from regwise.ptx.syntax import (
    Address,
    Alias,
    Arguments,
    Block,
    Brace,
    Data,
    Difference,
    Directive,
    Field,
    Float,
    Function,
    GenericAddress,
    Indexed,
    Instruction,
    Integer,
    Label,
    Location,
    Masked,
    Module,
    ModuleItem,
    Negated,
    Offset,
    Operand,
    Pair,
    Part,
    Prototype,
    Register,
    Section,
    Sink,
    SourceFile,
    Special,
    Statement,
    Symbol,
    Targets,
    Variable,
    Vector,
)

# Tuning prints the same bodies and tables under many headers.
_printed: WeakKeyDictionary[Block[Statement] | Block[Operand], str] = WeakKeyDictionary()


def print_module(module: Module) -> str:
    printer = _RememberingPrinter()
    return "\n".join([*printer.header(module), *map(printer.item, module.items), ""])


class Printer:
    """The spelling of every construct. Override `symbol` to print under other names."""

    def symbol(self, name: str, scope: int | None) -> str:
        return name

    def header(self, module: Module) -> Iterator[str]:
        if module.version:
            yield f".version {module.version[0]}.{module.version[1]}"
        if module.target:
            yield f".target {', '.join(module.target)}"
        if module.address_size:
            yield f".address_size {module.address_size}"

    def item(self, item: ModuleItem) -> str:
        match item:
            case Function():
                return f"\n{self.function(item)}"
            case Alias(name, target):
                return f".alias {self.symbol(name, None)}, {self.symbol(target, None)};"
            case Section(name, contents):
                return f".section {name}\n{self.body(contents)}"
        return self.statement(item)

    def function(self, function: Function) -> str:
        words = [f".{function.linkage}"] if function.linkage else []
        words += [f".{function.kind}", *_attributes(function.attributes)]
        if function.returns:
            words.append(f"({', '.join(map(self.variable, function.returns))})")
        params = ",".join(f"\n\t{self.variable(param)}" for param in function.params)
        words.append(f"{self.symbol(function.name, None)}({params}\n)")
        lines = [" ".join(words), *map(_directive, function.directives)]
        return "\n".join([*lines, self.body(function.body) if function.body else ";"])

    def body(self, body: Block[Statement]) -> str:
        lines = (("" if isinstance(s, Label) else "\t") + self.statement(s) for s in body)
        return "\n".join(["{", *lines, "}"])

    def table(self, table: Block[Operand]) -> str:
        return f"{{{self.operands(table)}}}"

    def statement(self, statement: Statement) -> str:
        match statement:
            case Instruction():
                return self.instruction(statement)
            case Location():
                return self.location(statement)
            case Label(symbol):
                return f"{self.operand(symbol)}:"
            case Brace():
                return statement.value
            case Variable():
                return f"{self.variable(statement)};"
            case Data(type, values):
                return f".{type} {self.operands(values)}"
            case Directive():
                return _directive(statement)
            case Prototype():
                return self.prototype(statement)
            case Targets(symbol, kind, targets):
                return f"{self.operand(symbol)}: .{kind} {self.operands(targets)};"
            case SourceFile(number, path, stamp):
                return ", ".join([f'.file {number} "{path}"', *map(str, stamp)])
            case Function():
                return self.function(statement)

    def instruction(self, instruction: Instruction) -> str:
        text = ".".join((instruction.opcode, *instruction.modifiers))
        if instruction.guard:
            text = f"@{self.operand(instruction.guard)} {text}"
        if instruction.operands:
            return f"{text} {self.operands(instruction.operands)};"
        return f"{text};"

    def location(self, location: Location) -> str:
        text = f".loc {location.file} {location.line} {location.column}"
        if location.function:
            text += f", function_name {self.operand(location.function)}"
        if site := location.inlined_at:
            text += f", inlined_at {site.file} {site.line} {site.column}"
        return text

    def prototype(self, prototype: Prototype) -> str:
        words = [f"{self.operand(prototype.symbol)}: .callprototype"]
        if prototype.returns:
            words.append(f"({', '.join(map(self.variable, prototype.returns))})")
        words.append(f"_ ({', '.join(map(self.variable, prototype.params))})")
        return " ".join([*words, *map(_directive, prototype.directives)]) + ";"

    def variable(self, variable: Variable) -> str:
        words = [f".{variable.linkage}"] if variable.linkage else []
        words += [f".{variable.space}", *_attributes(variable.attributes), *_align(variable.align)]
        words += [f".{word}" for word in variable.type.split(".")]
        if pointee := variable.pointee:
            words += [f".ptr .{pointee.space}" if pointee.space else ".ptr", *_align(pointee.align)]
        is_register = variable.space == "reg"
        name = variable.name if is_register else self.symbol(variable.name, variable.scope)
        if variable.count is not None:
            name += f"<{variable.count}>"
        name += "".join("[]" if size is None else f"[{size}]" for size in variable.dimensions)
        words.append(name)
        if value := variable.initializer:
            words += ["=", self.table(value) if isinstance(value, Block) else self.operand(value)]
        return " ".join(words)

    def operands(self, operands: Iterable[Operand]) -> str:
        return ", ".join([o.name if type(o) is Register else self.operand(o) for o in operands])

    def operand(self, operand: Operand) -> str:  # noqa: C901 (one case a kind)
        match operand:
            case Integer():
                return f"{operand.value}U" if operand.unsigned else str(operand.value)
            case Register() | Special():
                return operand.name
            case Address(base, offset, coordinates, unified, shows_offset):
                start = Offset(base, offset) if offset or shows_offset else base
                inside = self.operands((start, *coordinates))
                return f"[{inside}].unified" if unified else f"[{inside}]"
            case Offset(base, offset):
                return f"{self.operand(base)}+{offset}"
            case Symbol(name, scope):
                return self.symbol(name, scope)
            case Float(bits, width):
                return f"0f{bits:08X}" if width == 32 else f"0d{bits:016X}"
            case Vector(elements):
                return f"{{{self.operands(elements)}}}"
            case Arguments(elements):
                return f"({self.operands(elements)})"
            case Negated(base, operator):
                return operator + self.operand(base)
            case Pair(first, second):
                return f"{self.operand(first)}|{self.operand(second)}"
            case Difference(first, second):
                return f"{self.operand(first)}-{self.operand(second)}"
            case Sink():
                return "_"
            case Part(base, selector):
                return f"{self.operand(base)}.{selector}"
            case Indexed(base, element):
                return f"{self.operand(base)}[{self.operand(element)}]"
            case GenericAddress(base):
                return f"generic({self.operand(base)})"
            case Masked(base, mask):
                return f"0x{mask:X}({self.operand(base)})"
            case Field(base, name):
                return f"{name} = {self.operand(base)}"


class _RememberingPrinter(Printer):
    def body(self, body: Block[Statement]) -> str:
        return _printed.get(body) or _printed.setdefault(body, super().body(body))

    def table(self, table: Block[Operand]) -> str:
        return _printed.get(table) or _printed.setdefault(table, super().table(table))


def _directive(directive: Directive) -> str:
    separator = " " if directive.name == "loc" else ", "
    text = f".{directive.name} {separator.join(map(str, directive.arguments))}".rstrip()
    return f"{text};" if directive.name == "pragma" else text


def _attributes(attributes: tuple[str, ...]) -> list[str]:
    return [f".attribute({', '.join(f'.{name}' for name in attributes)})"] if attributes else []


def _align(align: int | None) -> list[str]:
    return [] if align is None else [f".align {align}"]
