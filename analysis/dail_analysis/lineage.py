"""A number for each component that it keeps from session to session, where the store numbers them anew each time."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dail_analysis.runs import group


class Leaf(NamedTuple):
    """A component as it entered a reduction."""

    number: int
    """Of the component that it is a part of afterwards."""
    members: int
    was: int | None
    """Its own number, if it was inherited."""
    born: int


@dataclass
class Lineage:
    """Of one class. Merged components go on under the number of the oldest."""

    leaves: dict[int, list[Leaf]] = field(default_factory=dict)
    numbers: dict[int, dict[int, int]] = field(default_factory=dict)
    """After each session, under the store's number."""

    def number(self, session: int, component: int) -> int:
        known = max((it for it in self.numbers if it <= session), default=None)
        return component + 1 if known is None else self.numbers[known].get(component, component + 1)


def lineage(components: pa.Table, name: str) -> Lineage:
    """From a run's `components` rows."""
    found, births = Lineage(), [0]
    before: dict[int, int] = {}
    rows = components.filter(pc.equal(components["class"], pa.scalar(name))).to_pylist()
    for session, own in group(rows, lambda row: row["session"]).items():
        was = [before.get(row["component"]) if row["inherited"] else None for row in own]
        after = {}
        for merged, parts in group(zip(own, was, strict=True), lambda part: part[0]["merged_into"]).items():
            after[merged] = min((number for _, number in parts if number), default=len(births))
            births += [session] * (after[merged] == len(births))
        found.leaves[session] = [
            Leaf(after[row["merged_into"]], row["members"], number, births[number] if number else session)
            for row, number in zip(own, was, strict=True)
        ]
        found.numbers[session] = before = after
    return found
