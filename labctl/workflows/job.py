"""The declaration of a job. All else about it is made from this: no other code lists the jobs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any, ClassVar, Self, TypeVar, get_args, get_type_hints

from pydantic import ConfigDict, Field

from labctl.bench import BenchConfig
from labctl.core.errors import InputError
from labctl.core.settings import Settings
from labctl.runs import Record
from labctl.workflows import jobs
from labctl.workflows.fields import BenchSource, Reads, Writes
from labctl.workflows.lab import Lab
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.records.old_specs import values_from_parameters
from labctl.workflows.result import Result

SettingsT = TypeVar("SettingsT", bound=Settings)
MarkT = TypeVar("MarkT")

_DECLARED: dict[str, type["Job"]] = {}


@dataclass(frozen=True)
class Command:
    """A job on the command line. Its `words` follow `labctl`, as in "ensemble train"."""

    words: str
    # The field that is given without a flag.
    argument: str = ""
    # By default, the job's docstring.
    summary: str = ""
    # Fields that the words settle, and fields that would do nothing under them.
    fixed: Mapping[str, Any] = field(default_factory=dict)
    without: tuple[str, ...] = ()


class Job(Settings):
    """What a user can ask for. An instance is a spec: frozen paths, names and numbers.

    A subclass with a `run` of its own is a job. Its docstring is its help, its fields are its
    options, and the annotation of `run` names its `Result`. Import PyTorch and the like inside
    `run`, so that the commands start at once.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)
    # The class's name in lower case, by which files know it.
    job: ClassVar[str]
    # What the window and the list of runs call it.
    title: ClassVar[str]
    # By default there is one, with the job's name.
    commands: ClassVar[tuple[Command, ...]]
    # The routines of its own that it runs. If there are none, the job is itself recorded as a run.
    runs: ClassVar[tuple[RunKind, ...]] = ()
    # Options that earlier releases stored with it, and that mean nothing now.
    withdrawn: ClassVar[tuple[str, ...]] = ()
    # False if it writes no records, or chooses their folder itself.
    is_recorded: ClassVar[bool] = True
    # True if it runs other jobs, as a sweep does.
    is_series: ClassVar[bool] = False
    # True if it is of use only to someone who is there, so that no page sweeps or queues it.
    is_interactive: ClassVar[bool] = False

    name: str = Field(
        default="", description="A name for the run, and for the model or calibration it makes."
    )

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "run" in vars(cls):
            cls.job = re.sub("(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
            if "commands" not in vars(cls):
                cls.commands = (Command(cls.job.replace("_", "-")),)
            _DECLARED.setdefault(cls.job, cls)

    def run(self, lab: Lab) -> Result:
        """Do the work. Callers use `workflows.run`, which adds what is done for every job."""
        raise NotImplementedError

    def calibration_steps(self, config: BenchConfig) -> list[str]:
        """Those that it may take on that bench, since some of them need a person."""
        return []

    def handwork(self) -> list[str]:
        """What else a person must do for it, each beginning with "to"."""
        return []

    def outlines(self) -> list["Job"]:
        """The jobs that it consists of, as far as they are known before any file is read."""
        return [self]

    @classmethod
    def outputs_of_a_point(cls, values: Mapping[str, Any]) -> list[str]:
        """What each point of a sweep with these `values` writes, even if it is not named."""
        return [name for name in cls.marked(Writes) if name == "out"]

    @classmethod
    def result_type(cls) -> type[Result]:
        """What `run` returns."""
        return get_type_hints(cls.run)["return"]

    @classmethod
    def marked(cls, kind: type[MarkT]) -> dict[str, MarkT]:
        """The fields that have a mark of that kind, each with its mark."""
        marks = ((name, mark) for name, info in cls.model_fields.items() for mark in info.metadata)
        return {name: mark for name, mark in marks if isinstance(mark, kind)}

    @classmethod
    def path_fields(cls) -> list[str]:
        """The fields that name files, whether they are read or written."""
        return [name for name, info in cls.model_fields.items() if _has_path(info.annotation)]

    @classmethod
    def fields_reading(cls, *kinds: str) -> list[str]:
        """The fields that name a file of one of those kinds."""
        return [name for name, mark in cls.marked(Reads).items() if mark.kind in kinds]

    def inputs(self, *kinds: str) -> Iterator[Path]:
        """The paths that it reads: all of them, or those of some `kinds`."""
        read = set(self.fields_reading(*kinds) if kinds else self.path_fields())
        for name, value in self:
            if name in read and name not in self.marked(Writes):
                values = value if isinstance(value, tuple) else [value]
                yield from (one for one in values if isinstance(one, Path))

    def outputs(self) -> Iterator[tuple[str, Path, Writes]]:
        """The paths that it writes, each with its field and its mark."""
        for name, mark in self.marked(Writes).items():
            if (path := getattr(self, name)) is not None:
                yield name, path, mark

    @property
    def bench_used(self) -> BenchSource | None:
        """The bench that it runs on, if any."""
        return next((getattr(self, name) for name in self.fields_reading("bench")), None)

    def on_bench(self, source: BenchSource | None) -> Self:
        """The same job on another bench."""
        if not (names := self.fields_reading("bench")):
            raise InputError(f"The job {self.job} uses no bench.")
        return self.replace(**dict.fromkeys(names, source))

    def settings(self, kind: type[SettingsT]) -> SettingsT:
        """The fields that it inherits from `kind`, as a routine takes them."""
        return kind(**{name: getattr(self, name) for name in kind.model_fields})

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with the name of the `job`. `Job.from_dict` reads them back."""
        return {"job": self.job, **self.model_dump(mode="json")}

    @staticmethod
    def from_dict(values: Mapping[str, Any], where: str = "The job") -> "Job":
        """The spec that `values` describe. `where` names their source in an error."""
        rest = dict(values)
        job = job_named(rest.pop("job", ""), where)
        return job.parse({key: one for key, one in rest.items() if key not in job.withdrawn}, where)

    @classmethod
    def from_parameters(cls, record: Record) -> Self:
        """The spec behind a record that holds none, from the parameters of its routine."""
        return cls.parse(values_from_parameters(record, cls.model_fields), str(record.path))


def all_jobs() -> dict[str, type[Job]]:
    """Every job by its name: those in `labctl.workflows.jobs`, and any that a script declares."""
    _import_job_modules()
    return _DECLARED


def job_named(name: object, where: str = "The job") -> type[Job]:
    """Raises InputError if there is none."""
    key = str(name).replace("-", "_")
    if key not in _DECLARED and key not in all_jobs():
        raise InputError(
            f"{where}: there is no job '{name}'. Choose one of {', '.join(_DECLARED)}."
        )
    return _DECLARED[key]


@cache
def _import_job_modules() -> None:
    """Only once, since a list of runs asks for the jobs at every record."""
    for module in iter_modules(jobs.__path__):
        import_module(f"{jobs.__name__}.{module.name}")


def _has_path(annotation: Any) -> bool:
    return annotation is Path or any(map(_has_path, get_args(annotation)))
