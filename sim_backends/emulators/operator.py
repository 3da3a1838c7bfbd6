"""The `emulated` operator: it rearranges the bench that the emulators look into."""

from pathlib import Path

from labctl.core.settings import Settings
from labctl.devices import Backend, BackendContext, DeviceKind, DeviceNotFound
from labctl.devices.operator import Operator, Request
from sim_backends.emulators.link import Link
from sim_backends.emulators.scene import Scene


class OperatorSession:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def carry_out(self, request: Request) -> None:
        with self._scene.now() as world:
            world.carry_out(request)

    def close(self) -> None:
        """The bench stays as it was left."""


class _Options(Settings):
    link: Path


class EmulatedOperator(Operator):
    nature: DeviceKind = "emulated"

    def __init__(self, options: _Options, context: BackendContext) -> None:
        super().__init__(context.name)
        self._path = options.link
        self._link: Link | None = None

    def _open(self) -> None:
        try:
            self._link = Link(self._path)
        except OSError as error:
            raise self._gone() from error

    def _close(self) -> None:
        link, self._link = self._link, None
        if link is not None:
            link.close()

    def _carry_out(self, request: Request) -> None:
        assert self._link is not None
        try:
            self._link.call("carry_out", request)
        except (OSError, EOFError) as error:
            raise self._gone() from error

    def _gone(self) -> DeviceNotFound:
        return DeviceNotFound(
            self.name, "the emulators have stopped", "Start them again with `labctl emulate`."
        )


OPERATOR = Backend(_Options, EmulatedOperator)
