"""An option is one field of a record. Its check, its flag and its tensor follow from that field."""

import dataclasses
import enum
import functools
from typing import Any

import numpy as np

from kerasnmt.settings.kinds import Kind


class Role(enum.Enum):
    VALUE = "a tensor, so that a new value costs nothing"
    RULE = "a tensor, which is left out with its stage while the option has its default"
    OTHER = "not a tensor: it shapes the graph, or is used above it"


@dataclasses.dataclass(frozen=True)
class Option:
    kind: Kind
    role: Role
    group: str | None  # the heading in --help; None for no flag
    summary: str
    keyword: str | None  # in `Translator`'s methods; None if it is not one of theirs
    flag: str | None = None  # when it is not the keyword
    per_text: bool = False  # may be a list, with a value for each text
    name: str = ""  # of the field
    default: Any = None

    def settle(self, value: Any, name: str) -> Any:
        return None if value is None and self.default is None else self.kind.settle(name, value)


def option(
    default: Any,
    kind: Kind,
    role: Role,
    group: str | None = None,
    summary: str = "",
    keyword: str | None = "",
    **details: Any,
) -> Any:
    """A dataclass field. Its keyword is its own name unless another is given."""
    declared = Option(kind, role, group, summary, keyword, default=default, **details)
    return dataclasses.field(default=default, metadata={"option": declared})


@functools.cache
def options_of(record: type) -> list[Option]:
    declared = ((field.name, field.metadata.get("option")) for field in dataclasses.fields(record))
    return [
        dataclasses.replace(each, name=name, keyword=name if each.keyword == "" else each.keyword)
        for name, each in declared
        if each
    ]


def settle_fields(record: Any) -> None:
    """Checks a frozen record. JSON turns tuples into lists, and this turns them back."""
    for each in options_of(record.__class__):
        if (value := getattr(record, each.name)) is not each.default:
            object.__setattr__(record, each.name, each.settle(value, each.name))


def arrays_of(record: Any) -> dict[str, np.ndarray]:
    """What a graph is given. The keys say which stages it has."""
    pairs = ((each, getattr(record, each.name)) for each in options_of(record.__class__))
    return {
        each.name: each.kind.array(value)
        for each, value in pairs
        if each.role is Role.VALUE or (each.role is Role.RULE and value != each.default)
    }
