"""Which folders and files are parts of a data set. One that looks like a part is read as one, or refused."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from dail_core.data.names import PARTS, Part, clean, some_of
from dail_core.errors import BadInput

Levels = tuple[str, ...]
"""The names of nested folders."""

Role = Part | Literal["unused", "plain"]

_ROLES: dict[str, Role] = {**PARTS, "unused": "unused", "domain": "plain", "class": "plain"}
_FILLERS = "set|sets|data|dataset|images|imgs|split|dir|folder|daten|bilder|集|数据|数据集|用|データ|데이터"
_IN_OTHER_LANGUAGES: dict[Part, str] = {
    "train": "entra[iî]nement|apprentissage|entrenamiento|treino|treinamento|addestramento|allenamento|trainings|"
    "trening|e[gğ]itim|latih|обучение|обучающая|训练|訓練|学習|학습|훈련",
    "test": "essais?|pruebas?|testes?|prova|pr(?:ü|ue?)fung|uji|тест|тестовая|测试|測試|テスト|테스트",
    "val": "validaci[oó]n|valida[cç][aã]o|validazione|validierung|walidacja|do[gğ]rulama|validasi|валидация|"
    "验证|驗證|検証|評価|검증",
}
_WORDS = [*((part, word) for word, part in PARTS.items()), *_IN_OTHER_LANGUAGES.items()]
_PART_WORD = re.compile(
    "(?:{})(?:{})?".format(
        "|".join(
            f"(?P<{part}>{'|'.join(words for its, words in _WORDS if its == part)})" for part in _IN_OTHER_LANGUAGES
        ),
        _FILLERS,
    )
)


class Guess(NamedTuple):
    part: Part
    rest: str
    """What else the name says: `seg` for `seg_train`, and nothing for `TrainingSet2`."""


class Place(NamedTuple):
    part: Part | None
    """None where no folder says."""
    names: Levels
    """The other folders."""


def guess_part(name: str) -> Guess | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", clean(name)).lower()
    words = re.findall(r"[^\W\d_]+", re.sub(r"train[-_ +]val\b", "trainval", spaced))
    for word in reversed(words):
        if match := _PART_WORD.fullmatch(word):
            rest = [other for other in words if other != word and not re.fullmatch(_FILLERS, other)]
            return Guess(next(part for part in _IN_OTHER_LANGUAGES if match[part]), "_".join(rest))
    return None


def children_of(folders: Collection[Levels]) -> dict[Levels, set[str]]:
    children: dict[Levels, set[str]] = defaultdict(set)
    for levels in folders:
        for depth, name in enumerate(levels):
            children[levels[:depth]].add(name)
    return dict(children)


class Parts:
    """What `data.parts` says that names mean, and what the other names suggest."""

    def __init__(self, declared: Sequence[str] | None = None) -> None:
        self._roles: dict[str, Role] = {}
        for text in declared or ():
            name, _, role = (clean(piece) for piece in text.rpartition("="))
            if not name or role.lower() not in _ROLES:
                raise BadInput(
                    f"data.parts has {text!r}. Write a folder's name, = and one of train, test, validation, unused, "
                    "domain and class, as in holdout=test."
                )
            self._roles[name.rstrip("/\\")] = _ROLES[role.lower()]
        self._unmet = set(self._roles)

    def declared(self, name: str) -> Role | None:
        self._unmet.discard(name := clean(name))
        return self._roles.get(name)

    def check_all_met(self) -> None:
        """A misspelt name would leave its test images to be trained on."""
        if self._unmet:
            raise BadInput(
                f"data.parts names {min(self._unmet)!r}, but data.source has no such folder or part. "
                "Give the bare name, without the folders above it."
            )

    def in_use(self, levels: Levels) -> bool:
        return "unused" not in [self.declared(name) for name in levels]

    def of_cell(self, text: str) -> Role | None:
        """By the value in a column of parts."""
        guess = guess_part(text)
        return self.declared(text) or ("unused" if text == "unused" else guess.part if guess else None)

    def of_files(self, paths: Sequence[Path]) -> dict[Path, Part | None]:
        """By names such as `train-00000-of-00003` or `svhn_test`. Unused files are left out."""
        found: dict[Path, Part | None] = {}
        stems = {path: re.sub(r"-\d+-of-\d+.*", "", path.stem) for path in paths}
        for path, stem in stems.items():
            role, guess = self.declared(stem), guess_part(stem)
            if role != "unused":
                found[path] = None if role == "plain" else role or (guess.part if guess else None)
        divided = {path.parent for path, part in found.items() if part == "train"}
        for path, part in found.items():
            if part is None and path.parent in divided and not self.declared(stems[path]):
                raise _unclear(path, stems[path], "lies beside a file of training images")
        return found

    def of_folders(self, folders: Collection[Levels], root: Path) -> dict[Levels, Place]:
        """`folders` are those that hold images. Unused ones are left out, as are unlabelled ones beside parts."""
        folders = {levels for levels in folders if self.in_use(levels)}
        children = children_of(folders)
        marks = {
            (*above, name): mark
            for above in children
            for name, mark in self._among_siblings(above, children, folders, root).items()
        }
        places = {}
        for levels in folders:
            path = [(marks.get(levels[: depth + 1]), name) for depth, name in enumerate(levels)]
            if all(mark is None or mark.part for mark, _ in path):
                parts = [mark.part for mark, _ in path if mark]
                held = [part for part in parts if part != "train"]
                names = (kept for mark, name in path for kept in (mark.names if mark else (name,)))
                places[levels] = Place(next(iter(held or parts), None), tuple(names))
        return places

    def _among_siblings(
        self, above: Levels, children: dict[Levels, set[str]], holding: Collection[Levels], root: Path
    ) -> dict[str, Place]:
        """The folders that are parts, each with the domain that its name holds too, if any."""

        def may_be_class(name: str) -> bool:
            folder = (*above, name)
            below = children.get(folder, ())
            return folder in holding or all(part.lower() in PARTS and (*folder, part) in holding for part in below)

        roles = {name: self.declared(name) for name in sorted(children[above])}
        marks = {name: Place(role, ()) for name, role in roles.items() if role in ("train", "test", "val")}
        guesses = {name: guess for name, role in roles.items() if not role and (guess := guess_part(name))}
        others = [name for name, role in roles.items() if not role and name not in guesses]
        kinds = set(guesses.values())
        rests = {guess.rest for guess in kinds}
        is_paired = len(rests) < len(kinds) or (bool(marks) and "" in rests)
        # `train` and `test tube` are also classes, and `my_test` may be the folder around everything.
        if all(map(may_be_class, guesses)):
            if not is_paired and (others or len({guess.part for guess in kinds}) < 2):
                return marks
        elif any(rests) and all(len(children[above[:depth]]) == 1 for depth in range(len(above) + 1)):
            return marks
        else:
            marks |= {name: Place(None, ()) for name in others if (*above, name) not in children and is_paired}

        folder, like_parts = root.joinpath(*above), some_of(list(guesses), " and ")
        if unclear := [name for name in others if name not in marks]:
            if is_paired or "" in rests:
                raise _unclear(folder / unclear[0], unclear[0], f"lies beside the folders {like_parts}")
            raise _unclear(
                folder / min(guesses), min(guesses), "is named like a part, but the folders beside it are not"
            )
        # Several sets, as in `svhn_train` and `usps_train`, each need a name and a training part.
        are_sets = "" not in rests and all(Guess("train", rest) in kinds for rest in rests)
        if len(kinds) < len(guesses) or (len(rests) > 1 and not are_sets):
            odd = max(guesses, key=lambda name: (bool(guesses[name].rest), guesses[name].part != "train", name))
            raise _unclear(folder / odd, odd, f"is one of the folders {like_parts}")
        return marks | {name: Place(part, (rest,) * (len(rests) > 1)) for name, (part, rest) in guesses.items()}


def _unclear(path: Path, name: str, why: str) -> BadInput:
    return BadInput(
        f"{path} {why}, so it is unclear whether its images may be trained on. Say what it is with "
        f'data.parts = ["{name}=test"], or with train, validation, unused, domain or class in place of test.'
    )
