"""The variables that stand for special addresses, such as MPI_IN_PLACE, and where they lie."""

from dataclasses import dataclass

from headers import guarded

INTEGER_BYTES = 4


@dataclass(frozen=True)
class Sentinel:
    type: str  # integer, character or status
    shape: str = ""

    def size(self, status_size: int) -> int:
        return {"integer": INTEGER_BYTES, "character": 1}.get(
            self.type, INTEGER_BYTES * status_size
        )

    def declaration(self, name: str, f08: bool) -> tuple[str, str]:
        """Its type, and its name with any shape."""
        type_, shape = self.type, self.shape
        if type_ == "status" and f08:
            type_ = "type(MPI_Status)"
        elif type_ == "status":
            type_, shape = "integer", ",".join(filter(None, ["MPI_STATUS_SIZE", shape]))
        if type_ == "integer":
            type_ = f"integer({INTEGER_BYTES})"  # No flag may move a common block's members.
        return type_, f"MPI_{name}({shape})" if shape else f"MPI_{name}"


SENTINELS = {
    "BOTTOM": Sentinel("integer"),
    "IN_PLACE": Sentinel("integer"),
    "BUFFER_AUTOMATIC": Sentinel("integer"),
    "STATUS_IGNORE": Sentinel("status"),
    "STATUSES_IGNORE": Sentinel("status", "1"),
    "ERRCODES_IGNORE": Sentinel("integer", "1"),
    "UNWEIGHTED": Sentinel("integer", "1"),
    "WEIGHTS_EMPTY": Sentinel("integer", "1"),
    "ARGV_NULL": Sentinel("character", "1"),
    "ARGVS_NULL": Sentinel("character", "1,1"),
}

COMMON_BLOCKS = {
    "standard": {f"kith_{name.lower()}": [name] for name in SENTINELS},
    "openmpi": {f"mpi_fortran_{name.lower()}": [name] for name in SENTINELS},
    "mpich": {
        "mpipriv1": ["BOTTOM", "IN_PLACE", "STATUS_IGNORE"],
        "mpipriv2": ["STATUSES_IGNORE", "ERRCODES_IGNORE"],
        "mpiprivc": ["ARGVS_NULL", "ARGV_NULL"],
        "mpifcmb5": ["UNWEIGHTED"],
        "mpifcmb9": ["WEIGHTS_EMPTY"],
        "mpifcmba": ["BUFFER_AUTOMATIC"],
    },
}

# Where mpi_f08 has variables of its own, and not those of the common blocks.
F08_SYMBOLS = {
    "mpich": {
        **{name: f"__mpi_f08_link_constants_MOD_mpi_{name.lower()}" for name in SENTINELS},
        "BOTTOM": "MPIR_F08_MPI_BOTTOM",
        "IN_PLACE": "MPIR_F08_MPI_IN_PLACE",
        "STATUS_IGNORE": "MPIR_F08_MPI_STATUS_IGNORE_OBJ",
        "STATUSES_IGNORE": "MPIR_F08_MPI_STATUSES_IGNORE_OBJ",
    }
}


def declarations(abi: str, f08: bool) -> list[str]:
    """In Fortran."""
    declared = {name: each.declaration(name, f08) for name, each in SENTINELS.items()}
    if f08 and abi in F08_SYMBOLS:
        return [
            f'{type_}, bind(C, name="{F08_SYMBOLS[abi][name]}") :: {variable}'
            for name, (type_, variable) in declared.items()
        ]
    lines = [f"{type_} {variable}" for type_, variable in declared.values()]
    for block, names in COMMON_BLOCKS[abi].items():
        lines.append(f"common /{block}/ " + ", ".join(f"MPI_{name}" for name in names))
    return lines


def other_spellings(name: str) -> list[str]:
    """How compilers write a name for which gfortran, by default, appends one underscore."""
    return [name, name.upper(), *([f"{name}__"] if "_" in name else [])]


def header(abi: str, status_size: int) -> str:
    """In C: every object, each sentinel's address in the older bindings and in mpi_f08, and a test
    for all of its addresses. A program copies the objects that it names, so they are not aliases.
    """
    objects, addresses = {}, {}
    places: dict[str, list[str]] = {name: [] for name in SENTINELS}
    for block, names in COMMON_BLOCKS[abi].items():
        for symbol in [f"{block}_", *other_spellings(block)]:
            objects[symbol] = 0
            for name in names:
                places[name].append(f"{symbol} + {objects[symbol]}")
                objects[symbol] += SENTINELS[name].size(status_size)
    blocks = " ".join(f"X({symbol}, {size})" for symbol, size in objects.items())
    for name, (first, *_) in places.items():
        addresses[f"F77_{name}"] = addresses[f"F08_{name}"] = first
    for name, symbol in F08_SYMBOLS.get(abi, {}).items():
        objects[symbol] = SENTINELS[name].size(status_size)
        addresses[f"F08_{name}"] = symbol
        places[name].append(symbol)
    tests = {name: " || ".join(f"(at) == {one}" for one in each) for name, each in places.items()}
    listed = " ".join(f"X({symbol}, {size})" for symbol, size in objects.items())
    return guarded(
        "KITH_SENTINELS_H",
        [
            f"#define SENTINEL_BLOCKS(X) {blocks}",
            f"#define SENTINEL_OBJECTS(X) {listed}",
            *(f"#define {name} ((void *)({address}))" for name, address in addresses.items()),
            *(f"#define IS_AT_{name}(at) ({test})" for name, test in tests.items()),
        ],
    )
