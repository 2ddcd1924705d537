"""Writes the modules. They hold declarations alone: the procedures are written in C."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from kinds import HANDLES

from . import sentinels
from .bindings import Argument, Binding, Role, c_label
from .constants import Named

TYPES = {
    "int": "integer",
    "MPI_Fint": "integer",
    "MPI_Aint": "integer(MPI_ADDRESS_KIND)",
    "MPI_Count": "integer(MPI_COUNT_KIND)",
    "MPI_Offset": "integer(MPI_OFFSET_KIND)",
    "double": "real(8)",
}
SHAPES = {"ranges": "3,*", "array_of_argv": "count,*", "f_status": "MPI_STATUS_SIZE"}
PREDEFINED_CALLBACKS = [
    *(
        f"MPI_{kind}{action}_FN"
        for kind in ("", "COMM_", "TYPE_", "WIN_")
        for action in ("DUP", "NULL_COPY", "NULL_DELETE")
    ),
    "MPI_CONVERSION_FN_NULL",
]
C_POINTER = "use, intrinsic :: iso_c_binding, only: c_ptr"


@dataclass(frozen=True)
class Form:
    """How one interface declares a procedure's arguments."""

    f08: bool = False
    c_pointer: bool = False
    descriptors: bool = False
    label: str | None = None  # makes it BIND(C)


def type_of(argument: Argument, binding: Binding, form: Form) -> str:
    f08 = form.f08
    address = "integer" if binding.is_mpi1 else TYPES["MPI_Aint"]
    match argument.role:
        case Role.HANDLE:
            return f"type({argument.c_type})" if f08 else "integer"
        case Role.STATUS:
            return "type(MPI_Status)" if f08 or argument.name == "f08_status" else "integer"
        case Role.LOGICAL:
            return "logical"
        case Role.TEXT:
            return "character(len=*)"
        case Role.ALLOCATED | Role.DETACHED:
            return "type(c_ptr)" if form.c_pointer else address
        case _ if argument.role == Role.VALUE or argument.c_type == "MPI_Aint":
            return address
    return TYPES[argument.c_type]


def declaration(argument: Argument, binding: Binding, form: Form) -> str:
    name, role = argument.name, argument.role
    intent = ", intent(in)" if argument.is_input else ""
    if role == Role.CALLBACK:
        return f"procedure({argument.c_type}) :: {name}" if form.f08 else f"external :: {name}"
    if role == Role.BUFFER and form.descriptors:
        # ASYNCHRONOUS also refuses a vector subscript, whose copy gfortran would not copy back.
        lasts = binding.keeps_buffers or not argument.is_input
        return f"type(*), dimension(..){intent}{', asynchronous' if lasts else ''} :: {name}"
    if role in (Role.BUFFER, Role.DETACHED) and not form.f08:
        return f"type(*), dimension(*) :: {name}\n!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}"
    type_ = type_of(argument, binding, form)
    shape = [SHAPES.get(name, "*")] if argument.is_array else []
    if role == Role.STATUS and type_ == "integer":
        shape.insert(0, "MPI_STATUS_SIZE")
    return f"{type_}{intent} :: {name}" + (f"({','.join(shape)})" if shape else "")


def interface_body(name: str, binding: Binding, form: Form) -> list[str]:
    names = [each.name for each in binding.arguments]
    lines = [declaration(each, binding, form) for each in binding.arguments]
    if binding.has_ierror:
        names.append("ierror")
        lines.append(f"integer{', optional' if form.f08 else ''}, intent(out) :: ierror")
    if binding.result:
        lines.append(f"{TYPES[binding.result]} :: {name}")
    sort = "function" if binding.result else "subroutine"
    uses = [C_POINTER] if any("c_ptr" in line for line in lines) else []
    bind = f' bind(C, name="{form.label}")' if form.label else ""
    return [f"{sort} {name}({', '.join(names)}){bind}", *uses, "import", *lines, f"end {sort}"]


def mpi_interfaces(bindings: list[Binding], prefix: str) -> Iterable[str]:
    """The PMPI_ procedures take plain addresses, since that is what a profiler has."""
    for binding in bindings:
        if binding.is_large:
            continue
        name, allocates, form = prefix + binding.name, binding.having(Role.ALLOCATED), Form()
        if binding.fts_name and not prefix:
            name, bound = binding.fts_name, binding.needs_c_descriptors
            form = Form(descriptors=True, label=c_label(name) if bound else None)
        yield f"interface {name}" if allocates else "interface"
        yield from interface_body(name, binding, form)
        if allocates:
            yield from interface_body(f"{name}_cptr", binding, Form(c_pointer=True))
        yield "end interface"


def f08_interfaces(bindings: list[Binding], prefix: str) -> Iterable[str]:
    generics = defaultdict(list)
    for binding in bindings:
        if not binding.is_mpi1:
            generics[binding.generic_name].append(binding)
    for name, specifics in generics.items():
        yield f"interface {prefix}{name}"
        for each in specifics:
            bound = each.needs_c_descriptors and not prefix
            label = c_label(each.f08_name) if bound else None
            form = Form(f08=True, c_pointer=True, descriptors=True, label=label)
            yield from interface_body(prefix + each.f08_name, each, form)
        yield "end interface"


def parameters(constants: dict[str, Named], f08: bool, sections: bool) -> Iterable[str]:
    """In statements that fit a line of fixed form."""
    for each in constants.values():
        typed = f08 and each.is_handle
        yield f"{f'type({each.type})' if typed else TYPES.get(each.type, 'integer')} {each.name}"
        yield f"parameter ({each.name}={f'{each.type}({each.value})' if typed else each.value})"
    for name in ("MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"):
        yield f"logical {name}"
        yield f"parameter ({name}=.{str(sections).lower()}.)"


def older_declarations(abi: str, constants: dict[str, Named], sections: bool) -> list[str]:
    """What mpif.h and the module mpi have in common."""
    return [
        *parameters(constants, f08=False, sections=sections),
        *sentinels.declarations(abi, f08=False),
        *(f"external {name}" for name in PREDEFINED_CALLBACKS),
    ]


def status_type(constants: dict[str, Named]) -> Iterable[str]:
    public = {constants[name].value: name for name in ("MPI_SOURCE", "MPI_TAG", "MPI_ERROR")}
    yield "type, bind(C) :: MPI_Status"
    for at in range(1, constants["MPI_STATUS_SIZE"].value + 1):
        yield f"integer :: {public[at]}" if at in public else f"integer, private :: hidden{at}"
    yield "end type"


def types_module(constants: dict[str, Named]) -> Iterable[str]:
    operators = {"equal": "==", "differ": "/="}
    yield from ["module mpi_f08_types", "implicit none", *status_type(constants)]
    for handle in HANDLES.values():
        yield f"type, bind(C) :: {handle.c_type}\ninteger :: MPI_VAL\nend type"
        for word, operator in operators.items():
            name = f"{handle.struct}_{word}"
            yield f"interface operator({operator})\nmodule procedure {name}\nend interface"
            yield f"private :: {name}"
    yield "contains"
    for handle in HANDLES.values():
        for word, operator in operators.items():
            name = f"{handle.struct}_{word}"
            yield f"elemental logical function {name}(a, b)"
            yield f"type({handle.c_type}), intent(in) :: a, b"
            yield f"{name} = a%MPI_VAL {operator} b%MPI_VAL\nend function"
    yield "end module"


def modules_source(abi: str, constants: dict[str, Named], bindings: list[Binding]) -> str:
    """The module mpi renames its procedures, since a generic name would refuse an array's element
    as the start of an array argument.
    """
    renamed = [f"{each.name} => {each.fts_name}" for each in bindings if each.fts_name]
    lines = [
        *types_module(constants),
        *("module mpi_specifics", "use mpi_f08_types", "implicit none"),
        *older_declarations(abi, constants, sections=True),
        "include 'mpi_interfaces.inc'",
        *mpi_interfaces(bindings, ""),
        *mpi_interfaces(bindings, "P"),
        "end module",
        *("module mpi", f"use mpi_specifics, {', '.join(renamed)}", "end module"),
        *("module mpi_f08", "use mpi_f08_types", "implicit none"),
        *parameters(constants, f08=True, sections=True),
        *sentinels.declarations(abi, f08=True),
        "include 'mpi_f08_interfaces.inc'",
        *f08_interfaces(bindings, ""),
        *f08_interfaces(bindings, "P"),
        "end module",
    ]
    return "\n".join([*lines, ""])
