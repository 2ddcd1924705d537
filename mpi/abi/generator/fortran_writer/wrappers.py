"""Writes the C function behind each Fortran procedure, which converts its arguments.

One function serves all three bindings, since they pass everything but buffers alike. sections.py
puts another in front of it for buffers that come with descriptors.
"""

from dataclasses import dataclass, field

from kinds import Handle

from .bindings import WEIGHTS, WITHOUT_COMMAND_LINE, Argument, Binding, Role, is_removed

# These are in mpi/fortran/special.h. They get callbacks, extra states, arrays of handles and all
# but plain input strings as Fortran passes them.
SPECIAL = {
    *("MPI_Comm_spawn", "MPI_Comm_spawn_multiple", "MPI_Grequest_start"),
    *("MPI_Register_datarep", "MPI_Register_datarep_c"),
    *("MPI_Info_get", "MPI_Info_get_string", "MPI_Session_get_nth_pset"),
    *("MPI_Type_extent", "MPI_Type_lb", "MPI_Type_ub"),
}
TYPE_QUERIES = ("MPI_Type_size", "MPI_Type_extent", "MPI_Type_get_")
# Leading blanks count in these strings.
VERBATIM = {"comm_name", "type_name", "win_name", "string"}


@dataclass
class Body:
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def from_fortran(handle: Handle, value: str) -> str:
    if handle.c_type == "MPI_Datatype":
        return f"fortran_datatype({value})"
    return f"FROM_FORTRAN({handle.prefix}, {handle.c_type}, {value})"


def to_fortran(handle: Handle, value: str) -> str:
    return f"TO_FORTRAN({handle.prefix}, {value})"


def declared_type(argument: Argument, binding: Binding) -> str:
    """What the pointer that Fortran passes points to."""
    role, c_type = argument.role, argument.c_type
    if role == Role.VALUE or c_type == "MPI_Aint":
        return "MPI_Fint" if binding.is_mpi1 else "MPI_Aint"
    if role == Role.CALLBACK and binding.name in SPECIAL:
        return "fortran_callback"
    if role == Role.STATUS or argument.name == "ranges":
        return "void"
    return "MPI_Fint" if role == Role.HANDLE else c_type


def call_of(binding: Binding, scope: Argument | None) -> str:
    if not scope:
        return f'(struct fortran_call){{"{binding.name}", KIND_COMM, 0}}'
    handle = from_fortran(scope.handle, f"*{scope.name}")
    return f'(struct fortran_call){{"{binding.name}", {scope.handle.kind}, (intptr_t){handle}}}'


def length_of(argument: Argument, binding: Binding) -> str:
    """How many elements of an array the call uses."""
    if argument.name not in ("sendtypes", "recvtypes"):
        names = {each.name for each in binding.arguments}
        return "*" + next(name for name in ("count", "incount", "max_datatypes") if name in names)
    sends, neighbours = argument.name == "sendtypes", binding.subject == "topology"
    which = "ALL" if not neighbours else "DESTINATIONS" if sends else "SOURCES"
    peers = f"kith_fortran_count_peers(FROM_FORTRAN(MPI_Comm, MPI_Comm, *comm), PEERS_{which})"
    return f"fortran_buffer(sendbuf) == MPI_IN_PLACE ? 0 : {peers}" if sends else peers


def pass_array(argument: Argument, binding: Binding, body: Body) -> str:
    """Copies an array of handles, or of MPI-1's narrow addresses."""
    name, is_handle = argument.name, argument.role == Role.HANDLE
    each = f"for (MPI_Count i = 0; i < {name}_count; i++)"
    value = from_fortran(argument.handle, f"{name}[i]") if is_handle else f"{name}[i]"
    only_output = name == "array_of_datatypes"
    body.before += [
        f"MPI_Count {name}_count = {length_of(argument, binding)};",
        f"{argument.c_type} {name}_room[FORTRAN_FEW];",
        f"{argument.c_type} *{name}_c = array_new({name}_room, {name}_count, sizeof *{name}_c);",
        f"{each} {name}_c[i] = {'0' if only_output else value};",
    ]
    if not argument.is_input:
        made = to_fortran(argument.handle, f"{name}_c[i]")
        body.after.append(f"{each} if ({name}_c[i]) {name}[i] = {made};")
    body.after.append(f"array_free({name}_c, {name}_room);")
    return f"{name}_c"


def pass_handle(argument: Argument, binding: Binding, body: Body) -> str:
    name, handle = argument.name, argument.handle
    if argument.is_array:
        return name if binding.name in SPECIAL else pass_array(argument, binding, body)
    given = from_fortran(handle, f"*{name}")
    if argument.is_input:
        asks = binding.name.startswith(TYPE_QUERIES) and handle.c_type == "MPI_Datatype"
        return f"fortran_datatype_asked_about(*{name})" if asks else given
    first = given if argument.parameter.inout else "0"
    body.before.append(f"{handle.c_type} {name}_first = {first}, {name}_c = {name}_first;")
    body.after.append(f"if ({name}_c != {name}_first) *{name} = {to_fortran(handle, f'{name}_c')};")
    return f"&{name}_c"


def pass_text(argument: Argument, binding: Binding, body: Body) -> str:
    name = argument.name
    text = f"(struct fortran_text){{{name}, {name}_length}}"
    if argument.is_input and not argument.is_array:
        trimmed = str(name not in VERBATIM).lower()
        body.before.append(f"char *{name}_c = text_from_fortran({text}, {trimmed});")
        body.after.append(f"free({name}_c);")
    elif binding.name in SPECIAL:
        return text
    else:
        body.before.append(f"char {name}_c[FORTRAN_TEXT_BYTES];")
        body.after.append(f"if (!error) text_to_fortran({name}_c, {text});")
    return f"{name}_c"


def pass_wide_output(argument: Argument, condition: str, body: Body) -> str:
    body.before.append(f"MPI_Aint {argument.name}_c = 0;")
    body.after.append(f"if ({condition}) *{argument.name} = {argument.name}_c;")
    return f"&{argument.name}_c"


def pass_number(argument: Argument, binding: Binding, body: Body) -> str:
    name = argument.name
    if argument.is_input and not argument.is_array:
        return f"*{name}"
    if binding.is_mpi1 and argument.c_type == "MPI_Aint":
        if argument.is_array:
            return pass_array(argument, binding, body)
        return pass_wide_output(argument, "!error", body)
    # Fortran counts requests from 1.
    if name == "index" and binding.subject == "request":
        body.before.append("*index = MPI_UNDEFINED;")
        body.after.append("if (*index >= 0) ++*index;")
    if name == "array_of_indices":
        body.before.append("*outcount = 0;")
        body.after.append("for (int i = 0; i < *outcount; i++) array_of_indices[i]++;")
    return f"fortran_integers({name})" if name in (*WEIGHTS, "array_of_errcodes") else name


def pass_value(argument: Argument, binding: Binding, body: Body) -> str:
    if not argument.is_input:
        return pass_wide_output(argument, "!error && *flag", body)
    if argument.name == "attribute_val":
        return "*attribute_val"
    return "extra_state" if binding.name in SPECIAL else "(void *)(MPI_Aint)*extra_state"


def pass_argument(argument: Argument, binding: Binding, f08: bool, body: Body) -> str:
    name = argument.name
    match argument.role:
        case Role.HANDLE:
            return pass_handle(argument, binding, body)
        case Role.TEXT:
            return pass_text(argument, binding, body)
        case Role.NUMBER | Role.LOGICAL:
            return pass_number(argument, binding, body)
        case Role.VALUE:
            return pass_value(argument, binding, body)
        case Role.BUFFER:
            return f"fortran_buffer({name})"
        case Role.STATUS:
            return f"fortran_status({name})"
        case Role.DETACHED:
            # Only mpi_f08 has room for the address.
            body.before.append("void *detached;")
            stored = f"if (!error) *(void **){name} = buffer_to_f08(detached);"
            body.after.append(stored if f08 else f"(void){name};")
            return "&detached"
    return name


def adoption(binding: Binding) -> list[str]:
    """Tells the library that the callbacks of what the call has made are Fortran's."""
    if not binding.having(Role.CALLBACK) or binding.name in SPECIAL:
        return []
    if handles := binding.having(Role.HANDLE):
        return [f"if (!error) kith_fortran_adopt_{handles[0].handle.struct}({handles[0].name}_c);"]
    keyval = binding.having(Role.NUMBER)[0].name
    return [f"if (!error) kith_fortran_adopt_keyval(*{keyval}, {str(binding.is_mpi1).lower()});"]


def invocation(binding: Binding, passed: list[str]) -> str:
    function = f"P{binding.name}"
    if binding.name in SPECIAL:
        function = "fortran_" + binding.name.removeprefix("MPI_").lower()
    elif attributes := [each for each in binding.arguments if each.name == "attribute_val"]:
        function = f"kith_fortran_{'set' if attributes[0].is_input else 'get'}_attribute"
        passed = [call_of(binding, binding.arguments[0]), *passed[1:]]
    elif is_removed(binding.entry.procedure):
        function = "PMPI_" + binding.entry.procedure.flags["calls"].capitalize()
    elif binding.entry.procedure.name in WITHOUT_COMMAND_LINE:
        passed = ["0", "NULL", *passed]
    return f"{function}({', '.join(passed)})"


def parameter_list(binding: Binding, buffer_type: str = "void") -> str:
    """The lengths of strings come last. Older compilers pass them in 32 bits."""
    declared = [
        f"{buffer_type if each.role == Role.BUFFER else declared_type(each, binding)} *{each.name}"
        for each in binding.arguments
    ]
    declared += ["MPI_Fint *ierror"] if binding.has_ierror else []
    declared += [f"int {each.name}_length" for each in binding.having(Role.TEXT)]
    return ", ".join(declared) or "void"


def function(head: str, statements: list[str]) -> str:
    return f"static {head}\n{{\n" + "".join(f"    {each}\n" for each in statements) + "}"


def wrapper(name: str, binding: Binding, f08: bool) -> str:
    body = Body()
    call = invocation(
        binding, [pass_argument(each, binding, f08, body) for each in binding.arguments]
    )
    head = f"{binding.result or 'void'} {name}({parameter_list(binding)})"
    if not binding.has_ierror:
        return function(head, [f"return {call};" if binding.result else f"{call};"])
    ending = [*adoption(binding), *body.after, "if (ierror) *ierror = error;"]
    return function(head, [*body.before, f"int error = {call};", *ending])
