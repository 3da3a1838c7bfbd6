"""What all specs share: their names, their JSON form, and the kinds of field that recur."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from labctl.bench import BenchConfig
from labctl.core import destinations, files
from labctl.core.errors import InputError
from labctl.core.settings import Settings

SettingsT = TypeVar("SettingsT", bound=Settings)

SPECS: dict[str, type["Spec"]] = {}


@dataclass(frozen=True)
class Writes:
    """Marks a field as a path that the job writes to."""

    # Only a labctl file of this kind may be replaced; None stands for any file.
    kind: str | None = None
    overwrite: bool = True
    folder: bool = False

    def check(self, path: Path) -> None:
        if self.folder:
            destinations.check_output_folder(path)
        else:
            destinations.check_output_file(path, self.overwrite, self.kind)


class Spec(Settings):
    """What a user asked for: a frozen value of paths, names and numbers, with nothing loaded.

    The function that carries out a spec has the spec's name in lower case, which `job` gives.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)
    job: ClassVar[str]
    name: str = Field(
        default="", description="A name for the run, and for the model or calibration it makes."
    )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not cls.__name__.startswith("_"):
            cls.job = re.sub("(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
            SPECS.setdefault(cls.job, cls)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with the name of the `job`. `Spec.from_dict` reads them back."""
        return {"job": self.job, **self.model_dump(mode="json")}

    @staticmethod
    def from_dict(values: Mapping[str, Any], where: str = "The job") -> "Spec":
        """The spec that `values` describe. `where` names their source in an error."""
        rest = dict(values)
        if (job := str(rest.pop("job", ""))) not in SPECS:
            raise InputError(f"{where}: there is no job '{job}'. Choose one of {', '.join(SPECS)}.")
        return SPECS[job].parse(rest, where)


def part_of(spec: Spec, kind: type[SettingsT]) -> SettingsT:
    """The fields that a spec inherits from `kind`, as a routine takes them."""
    return kind(**{name: getattr(spec, name) for name in kind.model_fields})


def outputs_of(spec: Spec) -> Iterator[tuple[str, Path, Writes]]:
    for name, field in type(spec).model_fields.items():
        for mark in field.metadata:
            if isinstance(mark, Writes) and (path := getattr(spec, name)) is not None:
                yield name, path, mark


def check_outputs(spec: Spec) -> None:
    """Refuse now what would fail, or destroy something, once the work is done."""
    taken: dict[Path, str] = {}
    for name, path, mark in outputs_of(spec):
        if (other := taken.setdefault(path.resolve(), name)) != name:
            raise InputError(f"'{other}' and '{name}' need different names, not both {path}.")
        mark.check(path)


def with_new_outputs(spec: Spec) -> Spec:
    """The same job, writing beside whatever it wrote before."""
    return spec.replace(**{name: files.unused_path(path) for name, path, _ in outputs_of(spec)})


def anchored(spec: Spec) -> Spec:
    """With absolute paths, so that it means the same in any folder. Names such as mnist stay."""

    def absolute(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(absolute, value))
        return value.absolute() if isinstance(value, Path) and value.exists() else value

    outputs = {name: path.absolute() for name, path, _ in outputs_of(spec)}
    return spec.replace(**{name: absolute(value) for name, value in spec} | outputs)


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _is_a_page(path: Path | None) -> Path | None:
    # It also keeps a slip from writing the report over a model or a calibration.
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise ValueError("a report's name must end in .html")
    return path


# A list that a person types as one text, with commas between.
COMMAS = BeforeValidator(_split)

BenchSource = Path | BenchConfig
BenchFile = Annotated[BenchSource, Field(description="The bench file.")]
OptionalBench = Annotated[
    BenchSource | None, Field(description="Measure on this bench, and not only in the model.")
]
ChecksDrift = Annotated[
    bool, Field(description="On a bench, first check an aligned model for drift.")
]
ModelFile = Annotated[Path, Field(description="A model from `labctl train`.")]
ClassifierFile = Annotated[Path, Field(description="A model, or an ensemble made for the bench.")]
NewModel = Annotated[Path, Writes("model"), Field(description="The model file to write.")]
Data = Annotated[
    Path | None,
    Field(
        description="A folder of IDX files, an .npz file, a folder of class folders, or a name: "
        "mnist, fashion-mnist or cifar10. By default, the small MNIST sample in labctl."
    ),
]
ModelData = Annotated[
    Path | None,
    Field(description="As for `labctl train`. By default, what the model was trained on."),
]
Labels = Annotated[
    tuple[str, ...], COMMAS, Field(description="The classes to tell apart, with commas between.")
]
Layout = Annotated[
    BenchSource | None,
    Field(description="Train for this bench file's geometry. A calibration must fit it."),
]
Limit = Annotated[int | None, Field(ge=1, description="Use only the first so many test images.")]
Checkpoint = Annotated[
    Path | None, Writes("checkpoint"), Field(description="Save progress here, and resume from it.")
]
Report = Annotated[
    Path | None,
    AfterValidator(_is_a_page),
    Writes(),
    Field(description="Also write an HTML report."),
]
