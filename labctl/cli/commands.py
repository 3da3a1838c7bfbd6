"""A job's command: its fields become the options, with their defaults and help."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from typer import Argument, Option

from labctl.cli.terminal import finish, running
from labctl.core.options.fields import Flag
from labctl.workflows.fields import COMMAS, Writes
from labctl.workflows.job import Command, Job, all_jobs
from labctl.workflows.result import Result
from labctl.workflows.running import carry_out

DEFAULT_RECORDS = Path("runs")
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Records = Annotated[
    Path, Option("--records", metavar="DIR", envvar="LABCTL_RECORDS", help="Where run records go.")
]


@dataclass(frozen=True)
class JobCommand:
    """One of the commands that a job declares."""

    job: type[Job]
    declared: Command

    def function(self, run: Callable[..., Result] = carry_out) -> Callable[..., None]:
        """What Typer takes for a command. Keyword-only arguments of `run` are further options."""
        own = inspect.signature(run).parameters.values()
        extra = [one for one in own if one.kind == one.KEYWORD_ONLY]

        def command(as_json: bool, records: Path | None = None, **values: Any) -> None:
            more = {one.name: values.pop(one.name) for one in extra}
            spec = self.job.parse(self._given(**values), "The options")
            with running(records) as lab:
                result = run(spec, lab, **more)
            finish(result, as_json)

        shared = [_parameter("as_json", Json, False)]
        if self.job.is_recorded:
            shared.insert(0, _parameter("records", Records, DEFAULT_RECORDS))
        return self._described(command, [*self._parameters(), *extra, *shared])

    def reader(self, whole: bool) -> Callable[..., dict[str, Any]]:
        """A command that only returns its values. Unless they must be `whole`, any may lack."""
        parameters = [
            one if whole or one.default is not one.empty else one.replace(default=None)
            for one in self._parameters()
        ]
        return self._described(lambda **values: self._given(**values), parameters)

    def _given(self, **values: Any) -> dict[str, Any]:
        given = {name: one for name, one in values.items() if one is not None}
        return given | dict(self.declared.fixed)

    def _described(self, function: Any, parameters: list[inspect.Parameter]) -> Any:
        function.__signature__ = inspect.Signature(parameters)
        function.__annotations__ = {one.name: one.annotation for one in parameters}
        function.__doc__ = self.declared.summary or self.job.__doc__
        return function

    def _parameters(self) -> Iterator[inspect.Parameter]:
        fields, flags = self.job.model_fields, self.job.marked(Flag)
        left_out = {*self.declared.fixed, *self.declared.without}
        if not (self.job.is_recorded or Writes(".model") in self.job.marked(Writes).values()):
            left_out.add("name")
        for name in sorted(fields, key=lambda one: (not fields[one].is_required(), one == "name")):
            if name in left_out:
                continue
            kind, default = _typed_as(info := fields[name])
            if name == self.declared.argument:
                how = Argument(metavar=name.upper(), help=info.description)
            elif name in flags:
                how = Option(flags[name].text, help=info.description)
            elif default is False:
                how = Option(f"--{name.replace('_', '-')}", help=info.description)
            else:
                how = Option(help=info.description)
            yield _parameter(name, Annotated[kind, how], default)


def job_commands() -> dict[str, JobCommand]:
    """The commands of all jobs, by their words."""
    jobs = all_jobs().values()
    return {one.words: JobCommand(job, one) for job in jobs for one in job.commands}


def _typed_as(info: FieldInfo) -> tuple[Any, Any]:
    """The type and the default that a shell can give. The spec itself checks the value."""
    kind, default = info.annotation, inspect.Parameter.empty if info.is_required() else info.default
    if get_origin(kind) in (Union, UnionType):
        kind = next(one for one in get_args(kind) if one is not NoneType)
    if COMMAS in info.metadata:
        return str, default if info.is_required() else ",".join(map(str, info.default))
    if get_origin(kind) is tuple:
        return list[get_args(kind)[0]], default or None  # type: ignore[misc]
    return (kind if kind in (bool, int, float, Path) else str), default


def _parameter(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
