"""A stored model's accuracy on labelled images."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dail.commands.text import printable
from dail_analysis.formats import render
from dail_analysis.sheet import Column, Row, Sheet
from dail_core.data.images import ImageSet, Integers
from dail_core.metrics import Cell, accuracies

MOST_COLUMNS = 12
MOST_CONFUSIONS = 15

_SCORED = Column("Images"), Column("Accuracy", 2, unit="%")


@dataclass(frozen=True)
class Evaluation:
    """Accuracies are in percent, over the images of the classes that the model knows."""

    run_id: str
    images: int
    accuracy: float
    pair_accuracy: float
    worst_domain_accuracy: float
    by_class: dict[str, float]
    by_domain: dict[str, float]
    cells: list[dict[str, Any]]
    """For each `class` and `domain`, its `test_images` and the `correct` ones."""
    classes: list[str]
    """The model's, and then those of the images that it does not know."""
    confusion: list[list[int]]
    """A row for each true class, with its images' count under each predicted one. Both follow `classes`."""
    notes: list[str]

    def confusion_table(self) -> Sheet:
        """A row for each class that has images."""
        columns = [Column(name, group="as") for name in self.classes[: len(self.confusion[0])]]
        rows = [Row([name, *counts]) for name, counts in zip(self.classes, self.confusion, strict=True) if any(counts)]
        return Sheet(
            "Confusion matrix: images of each class, by what they were taken for", [Column("Class"), *columns], rows
        )

    def tables(self) -> list[Sheet]:
        """What `dail evaluate` prints. With many classes, the commonest confusions stand in for the matrix."""
        is_narrow = len(self.confusion[0]) <= MOST_COLUMNS
        return [self._domain_table(), self._class_table(), self.confusion_table() if is_narrow else self._confusions()]

    def __str__(self) -> str:
        return "\n".join(map(printable, render(self.tables(), "md").rstrip().split("\n")))

    _repr_markdown_ = __str__

    def _domain_table(self) -> Sheet:
        counts = self._images("domain")
        rows = [Row([name, counts[name], value]) for name, value in self.by_domain.items()]
        title = f"Run {self.run_id}: {self.accuracy:.2f}% of {self.images:,} images are right"
        return Sheet(title, [Column("Domain"), *_SCORED], rows, warnings=self.notes)

    def _class_table(self) -> Sheet:
        domains = list(self.by_domain) if 1 < len(self.by_domain) <= MOST_COLUMNS else []
        pairs = {(cell["class"], cell["domain"]): accuracies([cell])["accuracy"] for cell in self.cells}
        counts = self._images("class")
        rows = [
            Row([name, counts[name], value, *(pairs.get((name, domain)) for domain in domains)])
            for name, value in self.by_class.items()
        ]
        return Sheet("By class", [Column("Class"), *_SCORED, *(Column(name, 2, group="in") for name in domains)], rows)

    def _confusions(self) -> Sheet:
        counts = np.array(self.confusion)
        np.fill_diagonal(counts, 0)
        commonest = np.unravel_index(np.argsort(-counts, axis=None, kind="stable")[:MOST_CONFUSIONS], counts.shape)
        rows = [
            Row([self.classes[true], self.classes[taken], int(counts[true, taken])])
            for true, taken in zip(*commonest, strict=True)
            if counts[true, taken]
        ]
        columns = [Column("Class"), Column("Taken for"), Column("Images")]
        return Sheet("The commonest confusions", columns, rows, ["--confusion FILE.csv writes the whole matrix."])

    def _images(self, column: str) -> Counter[str]:
        counts: Counter[str] = Counter()
        for cell in self.cells:
            counts[cell[column]] += cell["test_images"]
        return counts


def evaluation_of(
    run_id: str, known: Sequence[str], images: ImageSet, rows: Integers, predicted: Integers, notes: list[str]
) -> Evaluation:
    present = [images.class_names[label] for label in np.unique(images.labels[rows])]
    classes = list(dict.fromkeys([*known, *present]))
    places = {name: place for place, name in enumerate(classes)}
    truth = np.array([places.get(name, -1) for name in images.class_names])[images.labels[rows]]
    confusion = np.zeros((len(classes), len(known)), np.int64)
    np.add.at(confusion, (truth, predicted), 1)

    pairs = np.stack([truth, images.domains[rows]], axis=1)
    tested, right = (Counter(map(tuple, pairs[chosen].tolist())) for chosen in (truth < len(known), truth == predicted))
    cells = [
        {"class": classes[label], "domain": images.domain_names[domain]}
        | {"test_images": count, "correct": right[label, domain]}
        for (label, domain), count in sorted(tested.items())
    ]
    return Evaluation(
        run_id=run_id,
        images=tested.total(),
        **accuracies(cells),
        by_class=_accuracy_by("class", cells, places.__getitem__),
        by_domain=_accuracy_by("domain", cells, images.domain_names.index),
        cells=cells,
        classes=classes,
        confusion=confusion.tolist(),
        notes=notes,
    )


def _accuracy_by(column: str, cells: Sequence[Cell], place: Callable[[str], int]) -> dict[str, float]:
    groups = defaultdict(list)
    for cell in cells:
        groups[cell[column]].append(cell)
    return {name: accuracies(groups[name])["accuracy"] for name in sorted(groups, key=place)}
