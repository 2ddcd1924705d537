"""Writes the library's source: each function, under every name by which programs may ask for it.

Programs that were compiled with MPICH's or Open MPI's modules also name things inside those.
"""

from collections.abc import Iterable

from kinds import HANDLES

from .bindings import Binding, Role, c_label
from .constants import Named
from .sections import c_descriptor_wrapper, section_wrapper
from .sentinels import other_spellings
from .wrappers import function, wrapper

INTEGER_SIZES = {f"int{8 * size}": size for size in (1, 2, 4, 8)}
SIZES = {
    **INTEGER_SIZES,
    **{f"real{8 * size}": size for size in (4, 8, 16)},
    **{f"complex{8 * size}": 2 * size for size in (4, 8, 16)},
}
DEFAULT_SIZES = {"character": 1, "logical": 4}
MPICH_SIZES = {
    **{"ch": 1, "l": 4, "i": 4, "r": 4, "d": 8, "cx": 8},
    **{f"{type_}{size}": size for type_ in ("ch", "i") for size in (1, 2, 4, 8)},
    **{"l4": 4, "r4": 4, "r8": 8, "cx8": 8, "cx16": 16},
}
MOST_RANK = 15


def exports(target: str, names: Iterable[str]) -> list[str]:
    return [f"FORTRAN_EXPORT({target}, {name});" for name in names]


def older_names(binding: Binding, abi: str) -> list[str]:
    if binding.is_large:
        return []
    names = [binding.name]
    if binding.having(Role.ALLOCATED):
        names.append(f"{binding.name}_cptr")
    if abi == "openmpi" and binding.entry.is_persistent_collective:
        names.append(binding.name.replace("MPI_", "MPIX_"))
    names = [f"{prefix}{name.lower()}" for name in names for prefix in ("", "p")]
    return [symbol for name in names for symbol in (f"{name}_", *other_spellings(name))]


def f08_names(binding: Binding, abi: str) -> list[str]:
    stems = [binding.f08_name.lower().removeprefix("mpi")]
    if abi == "mpich" and binding.is_large:
        stems.append(stems[0].replace("_c_f08", "_f08") + "_large")
    prefixes = ["mpi", "pmpi", "pmpir"] if abi == "mpich" else ["mpi", "pmpi"]
    if abi == "openmpi" and binding.name == "MPI_Barrier_init":
        prefixes += ["mpix", "pmpix"]
    own = [f"{prefix}{binding.f08_name.lower()}" for prefix in ("", "p")]
    flagged = [f"{name}{ending}" for name in own for ending in ("", "__")]
    return [f"{prefix}{stem}_" for prefix in prefixes for stem in stems] + flagged


def open_mpi_f08_names(binding: Binding) -> list[str]:
    """Its mpi_f08 passes buffers by their addresses."""
    stem = binding.name.lower().removeprefix("mpi")
    families = ["mpi", "mpix"] if binding.entry.is_persistent_collective else ["mpi"]
    return [f"{prefix}{family}{stem}_f08_" for prefix in ("", "p") for family in families]


def public(specific: str) -> str:
    """A call by this name reaches a profiler that replaces the procedure."""
    return f"exported_{specific.lower()}_"


def descriptor_fronts(binding: Binding) -> Iterable[str]:
    """What Kith's own modules call, on the way to the procedures that the standard names."""
    if fts := binding.fts_name:
        yield section_wrapper(f"front_{fts}", public(binding.name), binding)
        yield f"FORTRAN_EXPORT_GFORTRANS(front_{fts}, {fts.lower()});"
    if binding.needs_c_descriptors:
        for specific in filter(None, [binding.fts_name, binding.f08_name]):
            yield c_descriptor_wrapper(f"c_{specific}", public(specific), binding)
            yield from exports(f"c_{specific}", [c_label(specific)])


def procedure_source(binding: Binding, abi: str) -> Iterable[str]:
    plain, modern = f"plain_{binding.name}", f"modern_{binding.name}"
    yield wrapper(plain, binding, f08=binding.is_large)
    yield from exports(plain, older_names(binding, abi))
    if binding.is_mpi1:
        return
    if binding.having(Role.BUFFER):
        yield section_wrapper(modern, plain, binding)
        if abi == "openmpi" and not binding.is_large:
            yield from exports(plain, open_mpi_f08_names(binding))
    elif binding.having(Role.DETACHED) and not binding.is_large:
        yield wrapper(modern, binding, f08=True)
    else:
        modern = plain
    yield from exports(modern, f08_names(binding, abi))
    yield from descriptor_fronts(binding)


def comparison_names(abi: str, equal: bool) -> Iterable[str]:
    for kind in (handle.struct for handle in HANDLES.values()):
        if abi == "openmpi":
            for module in ("mpi_f08_types", "mpi_types"):
                yield f"__{module}_MOD_ompi_{kind}_op_{'eq' if equal else 'ne'}"
            continue
        word = "eq" if equal else "neq"
        yield f"__mpi_constants_MOD_{kind}{word}"
        for form in (word, f"f08_{word}_f", f"f_{word}_f08"):
            yield f"__mpi_f08_types_MOD_mpi_{kind}_{form}"


def sizeof_names(abi: str) -> dict[str, int]:
    if abi == "openmpi":
        ranks = ["scalar", *(f"r{rank + 1}" for rank in range(MOST_RANK))]
        return {
            f"{prefix}mpi_sizeof_{type_}_{rank}_": size
            for type_, size in (SIZES | DEFAULT_SIZES).items()
            for rank in ranks
            for prefix in ("", "p")
        }
    f08_sizes = {f"x{type_}": size for type_, size in SIZES.items()} | DEFAULT_SIZES
    return {
        f"__mpi_f08_types_MOD_mpi_sizeof_{type_}": size for type_, size in f08_sizes.items()
    } | {
        f"__mpi_sizeofs_MOD_mpi_sizeof_{type_}{vector}": size
        for type_, size in MPICH_SIZES.items()
        for vector in ("", "v")
    }


def handle_names(name: str, abi: str) -> list[str]:
    if abi == "openmpi":
        return [
            f"__mpi_f08_types_MOD_{name.lower()}",
            f"ompi_f08_{name.lower().removesuffix('_t')}",
        ]
    return [f"__mpi_f08_compile_constants_MOD_{name.lower()}"]


def module_contents(abi: str, constants: dict[str, Named]) -> Iterable[str]:
    for name, operator in (("equal", "=="), ("differ", "!=")):
        head = f"MPI_Fint {name}(const MPI_Fint *a, const MPI_Fint *b)"
        yield function(head, [f"return *a {operator} *b;"])
        yield from exports(name, comparison_names(abi, name == "equal"))

    sizes = sizeof_names(abi)
    for size in sorted(set(sizes.values())):
        head = f"void size_{size}(const void *x, MPI_Fint *size, MPI_Fint *ierror)"
        yield function(head, ["(void)x;", f"*size = {size};", "if (ierror) *ierror = MPI_SUCCESS;"])
        yield from exports(f"size_{size}", (name for name in sizes if sizes[name] == size))

    for each in constants.values():
        for symbol in handle_names(each.name, abi) if each.is_handle else []:
            yield f"ABI_EXPORT MPI_Fint {symbol} = {each.value};"

    for name in ("MPI_Status_f082f", "MPI_Status_f2f08") if abi == "mpich" else ():
        yield from exports(f"plain_{name}", [f"__mpi_f08_types_MOD_{name.lower()}"])


def library_source(abi: str, constants: dict[str, Named], bindings: list[Binding]) -> str:
    lines = [f'#include "fortran/{name}.h"' for name in ("convert", "kinds", "sections", "special")]
    for binding in bindings:
        lines += procedure_source(binding, abi)
    if abi != "standard":
        lines += module_contents(abi, constants)
    return "\n".join([*lines, ""])
