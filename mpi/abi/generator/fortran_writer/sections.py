"""Writes the functions that take buffers with descriptors, which may be array sections."""

from .bindings import Argument, Binding, Role
from .wrappers import call_of, function, parameter_list

# These share a count or a datatype between buffers or ranks, so their sections are copied.
COPYING_SUBJECTS = {"coll", "topology", "datatype"}


def is_typed(following: tuple[Argument, ...]) -> bool:
    """Whether the arguments after a buffer are a count and a datatype for it alone."""
    return [each.parameter.type for each in following[:2]] == ["COUNT", "DATA_TYPE"]


def must_be_contiguous(argument: Argument, binding: Binding) -> bool:
    partitioned = any(each.name == "partitions" for each in binding.arguments)
    return partitioned or argument.name in ("base", "buffer")


def resolve(index: int, binding: Binding, passed: dict[str, str]) -> list[str]:
    """The statements that prepare one buffer. Changes in `passed` what the call then gets."""
    argument, following = binding.arguments[index], binding.arguments[index + 1 :]
    name = argument.name
    passed[name] = f"{name}->base"
    if name == "location":
        return []
    if binding.subject in COPYING_SUBJECTS:
        passed[name] = f"{name}_c"
        written = str(not argument.is_input).lower()
        return [f"void *{name}_c = sections_copy(&sections, {name}, {written});"]
    if is_typed(following):
        count, datatype = following[0], following[1].name
        passed[count.name], passed[datatype] = f"&{count.name}_c", f"&{datatype}_c"
        described = f"sections_describe(&sections, {name}, *{count.name}, &{datatype}_c)"
        return [
            f"MPI_Fint {datatype}_c = *{datatype};",
            f"{count.c_type} {count.name}_c = {described};",
        ]
    if must_be_contiguous(argument, binding):
        return [f'sections_require_contiguous(&sections, {name}, "{name}");']
    return []


def kind_checks(binding: Binding) -> list[str]:
    """For each buffer that counts on every rank, and that a count and a datatype describe."""
    names = {each.name for each in binding.arguments}
    only_at_root = "sendbuf" if "catter" in binding.name else "recvbuf"
    checks = []
    for index, each in enumerate(binding.arguments):
        following = binding.arguments[index + 1 :]
        while following and following[0].role == Role.BUFFER:
            following = following[1:]
        if each.role != Role.BUFFER or ("root" in names and each.name == only_at_root):
            continue
        if [other.c_type for other in following[1:2]] != ["MPI_Datatype"]:
            continue
        count, datatype = following[:2]
        if count.role == Role.NUMBER and not count.is_array:
            op = "op" if "op" in names else "NULL"
            facts = f'{each.name}, "{each.name}", *{count.name}, *{datatype.name}, {op}'
            checks.append(f"kinds_check(&sections, {facts});")
    return checks


def short_cut(inner: str, binding: Binding) -> list[str]:
    """For a call with one buffer, such as a send, whose latency counts."""
    (buffer, *others), arguments = binding.having(Role.BUFFER), binding.arguments
    following = arguments[arguments.index(buffer) + 1 :]
    if others or binding.having(Role.TEXT) or not is_typed(following):
        return []
    passed = [f"{each.name}->base" if each == buffer else each.name for each in arguments]
    call = f"{inner}({', '.join([*passed, 'ierror'])});"
    return [f"if (buffer_is_usual({buffer.name}, *{following[1].name})) {{ {call} return; }}"]


def section_wrapper(name: str, inner: str, binding: Binding) -> str:
    passed = {each.name: each.name for each in binding.arguments}
    preparations = [
        statement
        for index, each in enumerate(binding.arguments)
        if each.role == Role.BUFFER
        for statement in resolve(index, binding, passed)
    ]
    lengths = [f"{each.name}_length" for each in binding.having(Role.TEXT)]
    handles = [each for each in binding.having(Role.HANDLE) if each.is_input]
    scope = next((each for each in handles if each.handle.has_errhandler), None)
    origin, request = call_of(binding, scope), "request" if binding.request else "NULL"
    call = f"{inner}({', '.join([*passed.values(), '&sections.error', *lengths])});"
    return function(
        f"void {name}({parameter_list(binding, 'const struct descriptor')})",
        [
            *short_cut(inner, binding),
            f"struct sections sections = {{.call = {origin}, .request = {request}}};",
            *kind_checks(binding),
            *preparations,
            f"if (!sections.error) {call}",
            "sections_finish(&sections, ierror);",
        ],
    )


def c_descriptor_wrapper(name: str, inner: str, binding: Binding) -> str:
    buffers = [each.name for each in binding.having(Role.BUFFER)]
    passed = [
        f"descriptor_from_c({each.name}, &{each.name}_room)" if each.name in buffers else each.name
        for each in binding.arguments
    ]
    return function(
        f"void {name}({parameter_list(binding, 'const struct c_descriptor')})",
        [
            *(f"struct descriptor {each}_room;" for each in buffers),
            f"{inner}({', '.join([*passed, 'ierror'])});",
        ],
    )
