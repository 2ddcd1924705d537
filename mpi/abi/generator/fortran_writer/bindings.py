"""What a procedure of the table is in Fortran.

The standard names its parameters consistently, so where C's type says too little the name decides.
"""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from entries import Entry, entries_of
from kinds import CHECKED_INTS, HANDLE_KINDS, HANDLES, WIDTHS, Handle
from tables import Parameter, Procedure, read_procedures

HANDLES_BY_TYPE = {handle.c_type: handle for handle in HANDLES.values()}
LOGICALS = {
    *("flag", "periods", "reorder", "remain_dims", "high", "commute", "weighted"),
    *("is_set", "logical_true", "logical_false"),
}
WEIGHTS = {"weights", "sourceweights", "destweights"}
ARRAYS_AS_POINTERS = {*WEIGHTS, "array_of_statuses", "f_status"}
WITHOUT_COMMAND_LINE = {"Init", "Init_thread", "Info_create_env"}


class Role(Enum):
    NUMBER = auto()
    LOGICAL = auto()
    HANDLE = auto()
    STATUS = auto()
    BUFFER = auto()
    TEXT = auto()
    CALLBACK = auto()
    VALUE = auto()  # an attribute or an extra state, which is an integer in Fortran
    ALLOCATED = auto()  # where the address of new memory goes
    DETACHED = auto()  # where that of a detached buffer goes


ROLES_BY_NAME = {
    **dict.fromkeys(LOGICALS, Role.LOGICAL),
    "attribute_val": Role.VALUE,
    "extra_state": Role.VALUE,
    "baseptr": Role.ALLOCATED,
    "buffer_addr": Role.DETACHED,
}


@dataclass(frozen=True)
class Argument:
    name: str
    role: Role
    c_type: str  # of one element
    is_array: bool
    is_input: bool
    parameter: Parameter

    @property
    def handle(self) -> Handle:
        return HANDLES_BY_TYPE[self.c_type]


@dataclass(frozen=True)
class Binding:
    """One specific procedure."""

    subject: str
    entry: Entry
    arguments: tuple[Argument, ...]

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def is_mpi1(self) -> bool:
        return "mpi1" in self.entry.procedure.flags

    @property
    def is_large(self) -> bool:
        """Only mpi_f08 has these."""
        return self.name.endswith("_c")

    @property
    def generic_name(self) -> str:
        """Large forms are overloads, unless they differ only in the type of a callback."""
        return self.name if self.having(Role.CALLBACK) else self.name.removesuffix("_c")

    @property
    def f08_name(self) -> str:
        return self.name + ("_f08ts" if self.having(Role.BUFFER) else "_f08")

    @property
    def fts_name(self) -> str | None:
        """Under this name, the older bindings pass buffers with their descriptors."""
        takes_them = self.having(Role.BUFFER) and not self.having(Role.TEXT)
        return f"{self.name}_fts" if takes_them and not (self.is_mpi1 or self.is_large) else None

    @property
    def keeps_buffers(self) -> bool:
        """Whether the library may use a buffer after the call has returned."""
        words = ("_begin", "_end", "attach", "Get_address")
        return (
            self.subject == "rma"
            or self.request is not None
            or any(word in self.name for word in words)
        )

    @property
    def needs_c_descriptors(self) -> bool:
        """Whether a temporary copy of a buffer would lose data; see mpi/fortran/descriptor.h.
        gfortran 12 cannot make one for a polymorphic object, so other calls do without.
        """
        only_names_memory = self.name in ("MPI_Get_address", "MPI_Free_mem")
        return bool(self.having(Role.BUFFER)) and self.keeps_buffers and not only_names_memory

    @property
    def result(self) -> str | None:
        """The C type of a function's result."""
        result = self.entry.procedure.result
        return None if result == "int" else result

    @property
    def has_ierror(self) -> bool:
        return not self.result and self.name != "MPI_Pcontrol"

    @property
    def request(self) -> Argument | None:
        return next((each for each in self.arguments if each.name == "request"), None)

    def having(self, role: Role) -> list[Argument]:
        return [each for each in self.arguments if each.role == role]


def c_type_of(parameter: Parameter, large: bool) -> str:
    if handle := HANDLE_KINDS.get(parameter.type):
        return handle.c_type
    if width := WIDTHS.get(parameter.type):
        return width.large if large else width.small
    return "int" if parameter.type in CHECKED_INTS else parameter.type.removeprefix("const ")


def role_of(name: str, c_type: str) -> Role:
    if c_type in HANDLES_BY_TYPE:
        return Role.HANDLE
    if "_function" in c_type:
        return Role.CALLBACK
    if c_type in ("MPI_Status", "MPI_F08_status"):
        return Role.STATUS
    by_type = {"void": Role.BUFFER, "char": Role.TEXT}
    return ROLES_BY_NAME.get(name) or by_type.get(c_type, Role.NUMBER)


def argument_of(parameter: Parameter, entry: Entry) -> Argument:
    name = "index" if parameter.name == "indx" else parameter.name
    c_type = c_type_of(parameter, entry.large)
    role = role_of(name, c_type)
    is_array = bool(parameter.brackets) or name in ARRAYS_AS_POINTERS
    is_input = (
        parameter.type.startswith("const ")
        or not (parameter.stars or parameter.brackets)
        or (parameter.type in WIDTHS and is_array)
    )
    if role == Role.TEXT:
        is_array = bool(parameter.stars and parameter.brackets)
        is_input = is_input or is_array
    if role == Role.VALUE:
        is_input = not entry.procedure.function.endswith("get_attr")
    return Argument(name, role, c_type, is_array, is_input, parameter)


def exists_in_fortran(entry: Entry) -> bool:
    """A large form that only turns MPI_Aint into MPI_Count would be the same procedure again."""
    if any(each.name == "c_status" for each in entry.parameters):
        return False
    widths = [WIDTHS[each.type] for each in entry.parameters if each.type in WIDTHS]
    return not entry.large or any(width.small == "int" for width in widths)


def is_removed(procedure: Procedure) -> bool:
    return "mpi1" in procedure.flags and "only" in procedure.flags


def procedures_of(table: Path, abi: str) -> list[Procedure]:
    """Old Fortran is still compiled, so it has the removed calls even where C lacks them."""
    current = [each for each in read_procedures(table, abi) if not is_removed(each)]
    return current + [each for each in read_procedures(table, "mpich") if is_removed(each)]


def bindings_of(subject: str, procedure: Procedure) -> list[Binding]:
    dropped = {"", "argc", "argv"} if procedure.name in WITHOUT_COMMAND_LINE else {""}
    return [
        Binding(
            subject,
            entry,
            tuple(
                argument_of(each, entry) for each in entry.parameters if each.name not in dropped
            ),
        )
        for entry in entries_of(procedure)
        if exists_in_fortran(entry)
    ]


def c_label(specific: str) -> str:
    """The symbol of a specific procedure's BIND(C) form."""
    return f"kith_{specific.lower()}"
