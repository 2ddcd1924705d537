"""Writes the C entry points of a procedure, and declares the function that they call."""

from dataclasses import dataclass, field

from kinds import CHECKED_INTS, HANDLE_KINDS, WIDTHS, Handle
from tables import Parameter, Procedure

HINTS = Parameter("HINTS", "info")
NEW_REQUEST = Parameter("REQUEST", "request", "*")


@dataclass(frozen=True)
class Entry:
    """One C function of a procedure."""

    procedure: Procedure
    name: str
    large: bool
    form_parameters: tuple[Parameter, ...] = ()
    form: str = "{COLL_BLOCKING, NULL}"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.procedure.parameters + self.form_parameters

    @property
    def is_persistent_collective(self) -> bool:
        return HINTS in self.form_parameters

    @property
    def is_threadsafe(self) -> bool:
        return "threadsafe" in self.procedure.flags

    def prototype(self, prefix: str = "") -> str:
        declared = ", ".join(public_declaration(each, self.large) for each in self.parameters)
        return f"{self.procedure.result} {prefix}{self.name}({declared or 'void'})"


@dataclass
class Body:
    """The statements of an entry point, in the order in which they run."""

    locals: list[str] = field(default_factory=list)
    handle_checks: list[str] = field(default_factory=list)
    value_checks: list[str] = field(default_factory=list)
    loads: list[str] = field(default_factory=list)
    stores: list[str] = field(default_factory=list)
    releases: list[str] = field(default_factory=list)  # after a failure too


def entries_of(procedure: Procedure) -> list[Entry]:
    name = procedure.name
    entries = []
    for suffix in ("", "_c") if procedure.has_large_form else ("",):
        large = bool(suffix)
        entries.append(Entry(procedure, f"MPI_{name}{suffix}", large))
        if "collective" in procedure.flags:
            nonblocking = (NEW_REQUEST,), "{COLL_NONBLOCKING, &request_object}"
            persistent = (HINTS, NEW_REQUEST), "{COLL_PERSISTENT, &request_object}"
            entries.append(Entry(procedure, f"MPI_I{name.lower()}{suffix}", large, *nonblocking))
            entries.append(Entry(procedure, f"MPI_{name}_init{suffix}", large, *persistent))
    return entries


def declaration(type_: str, parameter: Parameter) -> str:
    return f"{type_} {parameter.stars}{parameter.name}{parameter.brackets}".rstrip()


def public_declaration(parameter: Parameter, large: bool) -> str:
    if handle := HANDLE_KINDS.get(parameter.type):
        return declaration(handle.c_type, parameter)
    if width := WIDTHS.get(parameter.type):
        qualifier = "const " if parameter.brackets else ""
        return declaration(qualifier + (width.large if large else width.small), parameter)
    return declaration("int" if parameter.type in CHECKED_INTS else parameter.type, parameter)


def inner_declaration(parameter: Parameter) -> str:
    if handle := HANDLE_KINDS.get(parameter.type):
        return f"struct {handle.struct} *{parameter.stars}{parameter.name}"
    if parameter.type not in WIDTHS:
        return public_declaration(parameter, large=True)
    if parameter.brackets:
        return f"struct counts {parameter.name}"
    return declaration("MPI_Count", parameter)


def function_prototype(procedure: Procedure) -> str:
    declared = [inner_declaration(each) for each in procedure.parameters if each.name]
    if "collective" in procedure.flags:
        declared.append("struct coll_form form")
    if "tell_large" in procedure.flags:
        declared.append("bool large")
    return f"{procedure.result} {procedure.function}({', '.join(declared) or 'void'});"


def pass_copy_of_info(parameter: Parameter, body: Body) -> str:
    """Any thread may change the user's own while the call reads it."""
    name, variable = parameter.name, f"{parameter.name}_object"
    function = "info_copy_hints" if parameter.type == "HINTS" else "info_copy_argument"
    body.locals.append(f"struct info *{variable} = NULL;")
    body.handle_checks.append(f"{function}({name}, &{variable})")
    body.releases.append(f"if ({variable}) info_free({variable});")
    return variable


def pass_handle(parameter: Parameter, handle: Handle, body: Body) -> str:
    name, variable = parameter.name, f"{parameter.name}_object"
    given = f"(intptr_t){parameter.stars}{name}"
    valid = f'check_handle({variable}, {handle.kind}, {given}, "{name}")'
    lookup = f"object_find({handle.kind}, {given})"
    if not parameter.stars:
        body.locals.append(f"struct {handle.struct} *{variable} = {lookup};")
        if parameter.checked:
            body.handle_checks.append(valid)
        return variable
    first = f"{name} ? {lookup} : NULL" if parameter.inout else "NULL"
    body.locals.append(f"struct {handle.struct} *{variable} = {first};")
    body.handle_checks.append(f'check_pointer({name}, "{name}")')
    if parameter.inout and parameter.checked:
        body.handle_checks.append(valid)
    made = f"({handle.c_type})((struct object *){variable})->handle"
    body.stores.append(f"*{name} = {variable} ? {made} : {handle.null};")
    return f"&{variable}"


def pass_width(parameter: Parameter, large: bool, body: Body) -> str:
    name, width = parameter.name, WIDTHS[parameter.type]
    type_ = width.large if large else width.small
    if parameter.brackets:
        return f"(struct counts){{{name}, sizeof *{name}}}"
    if not parameter.stars:
        if parameter.type == "COUNT" and parameter.checked:
            body.value_checks.append(f'check_count({name}, "{name}")')
        return name
    wide = f"{name}_wide"
    body.locals.append(f"MPI_Count {wide} = 0;")
    body.value_checks.append(f'check_pointer({name}, "{name}")')
    if parameter.inout:
        body.loads.append(f"{wide} = *{name};")
    if type_ != "int":
        body.stores.append(f"*{name} = ({type_}){wide};")
    elif parameter.inout:
        body.stores.append(f'error = narrow_or_fail({wide}, "{name}", {name});')
    else:
        body.stores.append(f"*{name} = narrow_or_undefined({wide});")
    return f"&{wide}"


def pass_plain(parameter: Parameter, body: Body) -> str:
    name = parameter.name
    may_be_null = parameter.type.endswith("void") or parameter.type == "MPI_Status"
    if parameter.checked and parameter.type in CHECKED_INTS:
        body.value_checks.append(CHECKED_INTS[parameter.type].format(name=name))
    elif parameter.checked and parameter.stars and not parameter.brackets and not may_be_null:
        body.value_checks.append(f'check_present({name} != NULL, "{name}")')
    return name


def check_data(before: tuple[Parameter, ...], datatype: Parameter, body: Body) -> None:
    type_ = f"{datatype.name}_object"
    body.value_checks.append(f'check_committed({type_}, "{datatype.name}")')
    match before[-1:]:
        case (Parameter(type="COUNT", stars="", brackets="") as count,):
            untyped = f"{count.name} == 0 && {datatype.name} == MPI_DATATYPE_NULL"
            as_bytes = f"{type_} = object_find(KIND_DATATYPE, (intptr_t)MPI_BYTE);"
            body.locals.append(f"if (unlikely(!{type_}) && {untyped}) {as_bytes}")
    match before[-2:]:
        case (
            Parameter(type="void" | "const void", checked=True) as buffer,
            Parameter(type="COUNT", stars="", brackets="") as count,
        ):
            check = f'check_buffer({buffer.name}, {count.name}, {type_}, "{buffer.name}")'
            body.value_checks.append(check)


def build_body(entry: Entry) -> tuple[Body, list[str]]:
    """Returns the statements around the call, and the call's arguments."""
    body, arguments = Body(), []
    for index, parameter in enumerate(entry.parameters):
        if parameter.type in ("INFO", "HINTS") and not parameter.stars and not entry.is_threadsafe:
            arguments.append(pass_copy_of_info(parameter, body))
        elif handle := HANDLE_KINDS.get(parameter.type):
            arguments.append(pass_handle(parameter, handle, body))
        elif parameter.type in WIDTHS:
            arguments.append(pass_width(parameter, entry.large, body))
        else:
            arguments.append(pass_plain(parameter, body))
        if parameter.type == "DATA_TYPE" and parameter.checked:
            check_data(entry.parameters[:index], parameter, body)
    del arguments[len(entry.procedure.parameters) :]
    if "collective" in entry.procedure.flags:
        arguments.append(f"(struct coll_form){entry.form}")
    if "tell_large" in entry.procedure.flags:
        arguments.append(str(entry.large).lower())
    return body, arguments


def error_scope(entry: Entry) -> tuple[str, str]:
    """Returns the kind and the object whose error handler hears of a failure."""
    for parameter in entry.parameters:
        handle = HANDLE_KINDS.get(parameter.type)
        if handle and handle.has_errhandler and (parameter.inout or not parameter.stars):
            return handle.kind, f"(struct error_scope *){parameter.name}_object"
    return HANDLE_KINDS[entry.procedure.flags.get("errors", "COMM")].kind, "NULL"


def clearings(entry: Entry) -> list[str]:
    """After a failure a new communicator is null, unless its variable holds one that was given."""
    comms = [each for each in entry.parameters if each.type == "COMM" and not each.inout]
    given = [each.name for each in comms if not each.stars]
    return [
        f"    if ({' && '.join([name, *(f'*{name} != {other}' for other in given)])}) "
        f"*{name} = MPI_COMM_NULL;"
        for name in (each.name for each in comms if each.stars)
    ]


def enclosure(entry: Entry) -> tuple[list[str], list[str]]:
    """Returns what an entry point does first, and what it does last with `error` set."""
    if entry.is_threadsafe:
        locked = entry.procedure.flags["threadsafe"] == "locked"
        dispatch = f'if (error) error = error_dispatch_outside(error, "{entry.name}");'
        if locked:
            return ["threadsafe_enter();"], ["threadsafe_leave();", dispatch]
        return [], [dispatch]
    kind, scope = error_scope(entry)
    return [f'engine_begin_call("{entry.name}");'], [
        "if (unlikely(error)) {",
        *clearings(entry),
        f'    error = error_dispatch({kind}, {scope}, error, "{entry.name}");',
        "}",
        "engine_end_call();",
    ]


def checked_statements(entry: Entry) -> list[str]:
    body, arguments = build_body(entry)
    checks = body.handle_checks + body.value_checks
    # While MPI is not running, every handle but an info or an error handler fails its check.
    takes_handle = any("check_handle" in check for check in checks)
    if not takes_handle and "anytime" not in entry.procedure.flags:
        checks.insert(0, "check_running()")
    first, last = enclosure(entry)
    return [
        *first,
        "int error;",
        *body.locals,
        *(f"if ((error = {check})) goto failed;" for check in checks),
        *body.loads,
        f"if ((error = {entry.procedure.function}({', '.join(arguments)}))) goto failed;",
        *body.stores,
        "failed:",
        *body.releases,
        *last,
        "return error;",
    ]


def extension_name(entry: Entry, abi: str) -> str | None:
    """What Open MPI 4 or MPICH 4.0 called a procedure before the standard had it."""
    if abi == "openmpi" and entry.is_persistent_collective and not entry.large:
        return entry.name.replace("MPI_", "MPIX_")
    if abi == "mpich" and entry.name.startswith("MPI_Remove_error_"):
        return entry.name.replace("MPI_Remove", "MPIX_Delete")
    return None


def extension_aliases(entries: list[Entry], abi: str) -> list[str]:
    return [
        f"extern __typeof__(P{entry.name}) {prefix}{name} "
        f'__attribute__((weak, alias("P{entry.name}"), visibility("default")));'
        for entry in entries
        if (name := extension_name(entry, abi))
        for prefix in ("", "P")
    ]


def definition(entry: Entry) -> str:
    if "bare" in entry.procedure.flags:
        names = ", ".join(each.name for each in entry.parameters if each.name)
        return exported(entry, [f"return {entry.procedure.function}({names});"])
    return exported(entry, checked_statements(entry))


def exported(entry: Entry, statements: list[str]) -> str:
    """The PMPI_ function, with the MPI_ name as a weak alias that a tool can override."""
    lines = "".join(f"    {statement}\n" for statement in statements)
    alias = f'{entry.prototype()} __attribute__((weak, alias("P{entry.name}")));'
    return f"{entry.prototype('P')}\n{{\n{lines}}}\n{alias}\n"


def handle_conversions(handle: Handle) -> list[tuple[Entry, list[str]]]:
    """The entry points that turn a kind of handle into an integer and back, with their bodies."""

    def entry(suffix: str, result: str, parameter: Parameter) -> Entry:
        name = f"{handle.prefix}_{suffix}"
        return Entry(Procedure(name, result, (parameter,), {}), name, large=False)

    given = Parameter(handle.c_type, "handle")
    to_int = ["return handle_to_int((intptr_t)handle);"]
    from_int = [f"return ({handle.c_type})handle_from_int({handle.kind}, value);"]
    return [
        (entry("toint", "int", given), to_int),
        (entry("c2f", "MPI_Fint", given), to_int),
        (entry("fromint", handle.c_type, Parameter("int", "value")), from_int),
        (entry("f2c", handle.c_type, Parameter("MPI_Fint", "value")), from_int),
    ]
