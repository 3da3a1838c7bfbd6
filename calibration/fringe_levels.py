"""Which grey level each frame of anyone's fringe sweep shows."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from labctl.core.errors import InputError
from labctl.data.pictures import check_no_other_format, list_pictures

# Of our own plot, which may have been written among the frames.
PLOT_ENDING = "-plot.png"
_FEWEST_LEVELS = 3
_NUMBER = re.compile(r"\d+")
_LEVEL_WORD = re.compile(r"(?<![a-z])(g|gl|gv|gs|gr[ae]y(scale|level)?|level|lvl)[ _=-]?$", re.I)
# A number that stays below this may be the minutes or seconds of a time.
_CLOCK = 60


def levels_in(
    folder: Path,
    names: str | None,
    levels: str | None,
    first: int,
    warn: Callable[[str], None],
    taken: Collection[Path] = (),
) -> list[tuple[int, Path]]:
    """Each frame's grey level and file. `first` is the number that stands for level 0.

    `names` is a pattern such as run_{level}_{repeat}_*.png. With `levels`, as START:STOP:STEP, the
    numbers in the names only put the frames in order. The files that are `taken` are passed over.
    """
    if not folder.is_dir():
        raise InputError(f"There is no folder or file at {folder}.")
    paths = [path for path in list_pictures(folder) if not path.name.endswith(PLOT_ENDING)]
    if len(paths) < _FEWEST_LEVELS:
        check_no_other_format(folder, folder.iterdir())
    if taken and not (paths := [path for path in paths if path not in taken]):
        raise InputError("--reference-names matches every frame, and leaves none for the signal.")
    if len(paths) == 1 and paths[0].suffix.lower().startswith(".tif"):
        raise InputError(
            f"{folder} holds one TIFF. If its pages are the sweep, give {paths[0]} in place of "
            "the folder, with --levels START:STOP:STEP."
        )
    if names is not None:
        numbers = _matching(paths, names)
    else:
        numbers = {p: int(found[-1]) for p in paths if (found := _NUMBER.findall(p.stem))}
        if numbers and levels is None:
            numbers = _unless_ambiguous(numbers, first)
    reason = "has no grey level in its name" if names is None else "does not match --names"
    if left_out := [path.name for path in paths if path not in numbers]:
        more = f" So were {len(left_out) - 1} more." if left_out[1:] else ""
        warn(f"{left_out[0]} {reason}, and was left out.{more}")

    if levels is not None:
        order = sorted(numbers, key=lambda p: (numbers[p], [*map(int, _NUMBER.findall(p.stem))]))
        greys = listed_levels(levels, first, len(order), f"{folder} has {len(order)} frames")
        return list(zip(greys, order, strict=True))
    _check_levels(numbers, names, first)
    if (count := len(set(numbers.values()))) < _FEWEST_LEVELS:
        raise InputError(
            f"The names in {folder} give {count} grey levels, and a curve needs at least "
            f"{_FEWEST_LEVELS}."
        )
    if _counts(values := list(numbers.values())) and count < 255:
        warn(
            f"The levels were read as {min(values) - first} to {max(values) - first}. If those "
            "numbers only count the frames, give the levels with --levels START:STOP:STEP."
        )
    return [(number - first, path) for path, number in numbers.items()]


def reference_levels_in(
    folder: Path, names: str, levels: str | None, first: int
) -> list[tuple[int, Path]]:
    """As `levels_in`, for the files that hold only the reference band."""
    try:
        return levels_in(folder, names, levels, first, lambda _: None)
    except InputError as error:
        raise InputError(str(error).replace("--names", "--reference-names")) from error


def listed_levels(text: str | None, first: int, count: int, holder: str) -> list[int]:
    """The `count` levels that START:STOP:STEP lists. `holder` says in words what has that many."""
    step = max(255 // max(count - 1, 1), 1)
    example = f"{first}:{first + min(step * (count - 1), 255) + 1}:{step}"
    if text is None:
        raise InputError(
            f"{holder}. Give their levels as START:STOP:STEP, as in --levels {example}."
        )
    match = re.fullmatch(r"\s*(\d{1,3})\s*:\s*(-?\d{1,3})\s*(?::\s*(-?[1-9]\d{0,2})\s*)?", text)
    if not match:
        raise InputError(f"--levels must be START:STOP:STEP, such as {example}, not '{text}'.")
    start, stop, step = int(match[1]), int(match[2]), int(match[3] or 1)
    greys = [number - first for number in range(start, stop, step)]
    if len(greys) != count:
        advice = ""
        if start + step * (count - 1) == stop:
            advice = f" STOP is left out: write {start}:{stop + (1 if step > 0 else -1)}:{step}."
        raise InputError(f"{holder}, but --levels {text} lists {len(greys)} levels.{advice}")
    if count < _FEWEST_LEVELS:
        raise InputError(f"{holder}, and a curve needs at least {_FEWEST_LEVELS}.")
    if outside := [grey + first for grey in greys if not 0 <= grey <= 255]:
        reason = _wrong_first(greys, first) or "but grey levels run from 0 to 255."
        raise InputError(f"--levels {text} lists {outside[0]}, {reason}")
    return greys


def _matching(paths: Sequence[Path], names: str) -> dict[Path, int]:
    # Windows' own shell passes single quotes on, and the window both kinds.
    parts = re.split(r"(\{level\}|\{repeat\}|\*|\?)", names.strip("'\""))
    if parts.count("{level}") != 1 or "{" in "".join(parts[::2]):
        raise InputError(
            "--names needs {level} once, and may have {repeat} and *, as in "
            f"\"run_{{level}}_{{repeat}}_*.png\". It is '{names}'."
        )

    def number_in(path: Path, star: str) -> int | None:
        meanings = {"{level}": r"(?<!\d)(\d+)(?!\d)", "{repeat}": r"[^\W_]+", "*": star, "?": "."}
        pattern = re.compile("".join(meanings.get(part, re.escape(part)) for part in parts), re.I)
        match = pattern.fullmatch(path.stem) or pattern.fullmatch(path.name)
        return int(match[1]) if match else None

    numbers = {path: found for path in paths if (found := number_in(path, ".*")) is not None}
    if paths and not numbers:
        raise InputError(f'No frame matches --names "{names}". One is called {paths[0].name}.')
    for path, number in numbers.items():
        if (other := number_in(path, ".*?")) != number:
            raise InputError(
                f'--names "{names}" could take {other} or {number} as the level of {path.name}. '
                "Write out more of the name in place of *."
            )
    return numbers


@dataclass(frozen=True)
class _Place:
    """One of the numbers in the frames' names."""

    values: list[int]
    # Whether a word such as "grey" stands before it.
    labelled: bool


def _unless_ambiguous(last: dict[Path, int], first: int) -> dict[Path, int]:
    """The last number that changes from name to name, unless another could be the level."""
    usual = _mode([len(_NUMBER.findall(path.stem)) for path in last])
    paths = [path for path in last if len(_NUMBER.findall(path.stem)) == usual]
    words = _NUMBER.split(paths[len(paths) // 2].stem)
    table = zip(*([*map(int, _NUMBER.findall(path.stem))] for path in paths), strict=True)
    places = {
        index: _Place(list(values), bool(_LEVEL_WORD.search(words[index])))
        for index, values in enumerate(table)
        if len(set(values)) > 1
    }
    if not places:
        return last
    ours = places[index := max(places)]
    repeated, possible = len(set(ours.values)) < len(paths), _in_range(ours.values)
    doubtful = repeated or not possible or _counts(ours.values)
    for other, place in places.items():
        if ours.labelled or place.values == ours.values or not _could_be_levels(place, first):
            continue
        if doubtful or place.labelled:
            answers = [
                f'For {places[at].values[-1]}, add --names "{_pattern(paths, places, at)}".'
                for at in ([other, index] if possible else [other])
            ]
            question = f"Which number in {paths[-1].name} is the grey level?"
            raise InputError(" ".join([question, *answers]))
    if repeated:
        twins = [p.name for p, v in zip(paths, ours.values, strict=True) if v == _mode(ours.values)]
        problem = f"{twins[0]} and {twins[1]} both have level {_mode(ours.values)}."
        raise InputError(" ".join([problem, *_answers_for_twins(paths, places, index)]))
    return last if index == usual - 1 else dict(zip(paths, ours.values, strict=True))


def _answers_for_twins(paths: Sequence[Path], places: dict[int, _Place], level: int) -> list[str]:
    """What several frames of one level may be, each with the options that say so."""
    answers, kinds = [], dict[str, list[Path]]()
    for path in paths:
        kinds.setdefault(_NUMBER.sub("#", path.stem), []).append(path)
    patterns = [_pattern(some, places, level) for some in kinds.values()]
    if len(patterns) == 2:
        answers.append(
            f'If they are the signal band and the reference band, add --names "{patterns[1]}" '
            f'--reference-names "{patterns[0]}", or the other way round.'
        )
    together = _pattern(paths, places, level)
    with suppress(InputError):
        if "{repeat}" in together and len(_matching(paths, together)) == len(paths):
            answers.append(f'If they are repeats, add --names "{together}".')
    if len(patterns) > 1:
        return [*answers, f'For one sweep alone, add --names "{patterns[0]}".']
    return [*answers, "If not, keep one, or write the part that marks one sweep into --names."]


def _could_be_levels(place: _Place, first: int) -> bool:
    values = place.values
    if not _in_range(values) or len(set(values)) < _FEWEST_LEVELS:
        return False
    if place.labelled:
        return True
    return min(values) == first if _counts(values) else max(values) >= _CLOCK


def _pattern(paths: Sequence[Path], places: dict[int, _Place], level: int) -> str:
    """A value for --names that matches these files, and takes their number `level` as the level."""
    values = places[level].values
    other = "{repeat}" if len(set(values)) < len(values) else "*"
    pieces = zip(*(re.split(r"(\d+)", path.stem) for path in paths), strict=True)
    return "".join(
        "{level}" if at == 2 * level + 1 else _standing_for(texts, other)
        for at, texts in enumerate(pieces)
    )


def _standing_for(texts: Sequence[str], wildcard: str) -> str:
    """The words and marks that these texts share, with `wildcard` for each that differs."""
    split = [re.split(r"([\W_]+)", text) for text in set(texts)]
    if len({len(words) for words in split}) > 1:
        return wildcard
    return "".join(one[0] if len(set(one)) == 1 else wildcard for one in zip(*split, strict=True))


def _check_levels(numbers: dict[Path, int], names: str | None, first: int) -> None:
    greys, seen = [number - first for number in numbers.values()], dict[int, Path]()
    for path, number in numbers.items():
        if not 0 <= number - first <= 255:
            reason = _wrong_first(greys, first) or (
                "but grey levels run from 0 to 255. Say where the level stands with --names, or "
                "list the frames' levels with --levels START:STOP:STEP."
            )
            raise InputError(f"The level in {path.name} reads {number}, {reason}")
        if seen.setdefault(number, path) != path and "{repeat}" not in (names or ""):
            raise InputError(
                f"{seen[number].name} and {path.name} both have level {number}. Remove one or, if "
                "they are repeats, give --names with {repeat} where their names differ."
            )


def _wrong_first(greys: Sequence[int], first: int) -> str:
    """The end of a sentence about a number that is out of range, if --first-level is the cause."""
    if first and min(greys) < 0:
        return "so the levels do not start at 1. Leave --first-level out."
    if not first and min(greys) >= 1 and max(greys) == 256:
        return "but grey levels end at 255. If they are numbered from 1, add --first-level 1."
    return ""


def _counts(values: Sequence[int]) -> bool:
    """Whether these numbers go up in ones, as a count of frames does. A few may be missing."""
    return len(set(values)) == len(values) and max(values) - min(values) < 1.25 * len(values)


def _in_range(values: Sequence[int]) -> bool:
    return max(values) <= (256 if min(values) else 255)


def _mode(values: Sequence[int]) -> int:
    return Counter(values).most_common(1)[0][0]
