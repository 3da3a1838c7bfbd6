"""Marks that say what a job's field is, and the kinds of field that recur.

General code reads the marks: the command line, the window's forms, sweeps and the queue.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from labctl.bench import BenchConfig
from labctl.core import destinations
from labctl.core.options.fields import Choices, Flag, Unset


@dataclass(frozen=True)
class Reads:
    """Marks a field as a path that the job reads. Any path without a mark is read too.

    `kind` is "model", "ensemble", "calibration", "record", "data", "pool", "table", "picture",
    "masks", "detectors", "frames" or "folder". It is "bench" for the bench that the job runs on,
    and "layout" for a bench file that is only read.
    """

    kind: str


@dataclass(frozen=True)
class Writes:
    """Marks a field as a path that the job writes. Its `suffix` is "" for a folder.

    A file that is replaced is kept in the folder `earlier` beside it. With `resumes`, the job goes
    on from what it finds there, so only one job at a time may have it.
    """

    suffix: str
    resumes: bool = False

    @property
    def is_folder(self) -> bool:
        """Whether the job writes files into it."""
        return not self.suffix

    def check(self, path: Path) -> None:
        """Refuse now what would fail, or destroy something, once the work is done."""
        if self.is_folder:
            destinations.check_output_folder(path)
        else:
            # A file of labctl's own replaces only another of its kind.
            own = self.suffix in (".model", ".ensemble", ".checkpoint", ".calibration")
            destinations.check_output_file(path, replaces=self.suffix[1:] if own else None)


def _split(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [part.strip() for part in value.split(",")] if value.strip() else []


def _can_be_told_apart(labels: tuple[str, ...]) -> tuple[str, ...]:
    if len(labels) == 1 or "" in labels or len(set(labels)) < len(labels):
        raise ValueError("give two or more different labels, such as 1,2,7")
    return labels


def _is_a_page(path: Path | None) -> Path | None:
    # It also keeps a slip from writing the report over a model or a calibration.
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise ValueError("a report's name must end in .html")
    return path


def _is_a_figure(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in (".pdf", ".svg", ".png"):
        raise ValueError("a figure's name must end in .pdf, .svg or .png")
    return path


# Marks a list that a person types as one text, with commas between.
COMMAS = BeforeValidator(_split)

BenchSource = Path | BenchConfig
BenchFile = Annotated[BenchSource, Reads("bench"), Field(description="The bench file.")]
OptionalBench = Annotated[
    BenchSource | None,
    Reads("bench"),
    Field(description="Measure on this bench, and not only in the model."),
]
Layout = Annotated[
    BenchSource | None,
    Reads("layout"),
    Field(description="Train for this bench file's geometry. A calibration must fit it."),
]
ChecksDrift = Annotated[
    bool,
    Flag("--check/--no-check"),
    Field(
        title="Check for drift first",
        description="On a bench, first check an aligned model for drift.",
    ),
]
CalibrationFile = Annotated[Path, Reads("calibration")]
OptionalCalibration = Annotated[Path | None, Reads("calibration")]
ModelFile = Annotated[Path, Reads("model"), Field(description="A model from `labctl train`.")]
OptionalModel = Annotated[Path | None, Reads("model")]
ClassifierFile = Annotated[
    Path, Reads("model"), Field(description="A model, or an ensemble made for the bench.")
]
EnsembleFile = Annotated[
    Path, Reads("ensemble"), Field(description="An ensemble from `labctl ensemble prune`.")
]
RecordFile = Annotated[Path, Reads("record")]
Data = Annotated[
    Path | None,
    Reads("data"),
    Unset("MNIST sample"),
    Field(
        title="Images",
        description="A folder of IDX files, an .npz file, a folder of class folders, or a name: "
        "mnist, fashion-mnist or cifar10. By default, the small MNIST sample in labctl.",
    ),
]
ModelData = Annotated[
    Path | None,
    Reads("data"),
    Unset("the model's own"),
    Field(
        title="Images",
        description="As for `labctl train`. By default, what the model was trained on.",
    ),
]
Labels = Annotated[
    tuple[str, ...],
    COMMAS,
    AfterValidator(_can_be_told_apart),
    Field(description="The classes to tell apart, with commas between."),
]
_EVEN_SIDE = Field(ge=8, le=4096, multiple_of=2)
InputSide = Annotated[
    int | None,
    Unset("automatic"),
    _EVEN_SIDE,
    Field(
        title="Image side",
        description="The image's side, in neurons. By default it is the bench file's. If that "
        "gives none, it is 100, or 56 with more than three labels.",
    ),
]
WindowSide = Annotated[
    int | None,
    Unset("automatic"),
    _EVEN_SIDE,
    Field(
        title="Mask side",
        description="The masks' side, in neurons. By default it is the bench file's. If that "
        "gives none, it is 260, or with more than three labels 128, or 144 with full effort.",
    ),
]
Limit = Annotated[
    int | None,
    Unset("all"),
    Field(
        ge=1,
        title="Test images",
        description="Use only a fair sample of so many test images, as a rule the first.",
    ),
]

Folder = Annotated[Path, Writes("")]
ResumedFolder = Annotated[Path, Writes("", resumes=True)]
NewModel = Annotated[Path, Writes(".model"), Field(description="The model file to write.")]
Checkpoint = Annotated[
    Path | None,
    Writes(".checkpoint", resumes=True),
    Field(description="Save progress here, and resume from it."),
]
Report = Annotated[
    Path | None,
    AfterValidator(_is_a_page),
    Writes(".html"),
    Unset("none"),
    Field(description="Also write an HTML report."),
]
Figure = Annotated[Path | None, AfterValidator(_is_a_figure), Writes(".pdf"), Unset("none")]
FigureFormat = Annotated[
    str,
    Flag("--format"),
    Choices({"pdf": "PDF", "svg": "SVG", "png": "PNG"}),
    Field(description="For the figures: pdf, svg or png."),
]
