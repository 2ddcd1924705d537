"""Reads the tables of procedures and of constants."""

import re
from dataclasses import dataclass
from pathlib import Path

from kinds import KINDS, WIDTHS

ABIS = ("standard", "mpich", "openmpi")
FLAGS = {
    "anytime",
    "threadsafe",
    "bare",
    "collective",
    "tell_large",
    "calls",
    "errors",
    "only",
    "mpi1",
}
PROCEDURE = re.compile(r"(?:(\w+) )?(\w+)\((.*)\)(.*)")
PARAMETER = re.compile(r"(INOUT )?([\w ]+?) (\**)(\w+)((?:\[\d*\])*)(\??)")


@dataclass(frozen=True)
class Parameter:
    type: str  # a kind, or a C type
    name: str
    stars: str = ""
    brackets: str = ""
    inout: bool = False
    checked: bool = True


@dataclass(frozen=True)
class Procedure:
    name: str
    result: str
    parameters: tuple[Parameter, ...]
    flags: dict[str, str]

    @property
    def function(self) -> str:
        return "kith_" + self.flags.get("calls", self.name.lower())

    @property
    def has_large_form(self) -> bool:
        return "mpi1" not in self.flags and any(each.type in WIDTHS for each in self.parameters)


@dataclass(frozen=True)
class Constant:
    name: str
    type: str
    value: str


def content_lines(path: Path) -> list[str]:
    lines = (line.partition("#")[0].rstrip() for line in path.read_text().splitlines())
    return [line for line in lines if line]


def parse_parameter(text: str) -> Parameter:
    if text == "...":
        return Parameter(text, "")
    match = PARAMETER.fullmatch(text)
    if not match or (match[2].isupper() and match[2] not in KINDS):
        raise ValueError(f"cannot read the parameter '{text}'")
    inout, type_, stars, name, brackets, unchecked = match.groups()
    return Parameter(type_, name, stars, brackets, bool(inout), not unchecked)


def parse_procedure(text: str) -> Procedure:
    match = PROCEDURE.fullmatch(text)
    if not match:
        raise ValueError("not a procedure")
    result, name, parameters, words = match.groups()
    flags = {flag: value for flag, _, value in (word.partition("=") for word in words.split())}
    if unknown := flags.keys() - FLAGS:
        raise ValueError(f"unknown flag {unknown.pop()}")
    parsed = tuple(parse_parameter(each.strip()) for each in parameters.split(",") if each)
    return Procedure(name, result or "int", parsed, flags)


def read_procedures(path: Path, abi: str) -> list[Procedure]:
    procedures = []
    for text in re.sub(r"\n +", " ", "\n".join(content_lines(path))).splitlines():
        try:
            procedures.append(parse_procedure(text))
        except ValueError as error:
            raise SystemExit(f"{path}: {error}: {text}") from None
    return [each for each in procedures if abi in each.flags.get("only", abi).split(",")]


def read_constants(path: Path, abi: str) -> list[Constant]:
    constants = []
    type_ = "int"
    for line in content_lines(path):
        if line.startswith("["):
            type_ = line.strip("[]")
            continue
        name, *values = line.split()
        constants.append(Constant(name, type_, values[ABIS.index(abi)]))
    return [constant for constant in constants if constant.value != "-"]
