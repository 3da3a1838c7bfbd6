"""A Thorlabs SC10 shutter controller's serial protocol."""

from sim_backends.emulators.faults import Faults
from sim_backends.emulators.port import Port
from sim_backends.emulators.scene import Scene

_MANUAL = 1
_REFUSAL = "Command error CMD_NOT_DEFINED"


class Sc10Emulator(Port):
    def __init__(self, scene: Scene) -> None:
        self.faults = Faults(
            "pieces", "silent", "toggle_unanswered", "late_reply", "interlock", "stuck"
        )
        self._scene = scene
        # Its last user left it in a timed mode.
        self._mode, self._enabled = 2, False
        self._pending = self._unsent = ""
        self._move()
        super().__init__()

    def _connected(self) -> None:
        self._pending = "~"  # Opening a port leaves a stray byte, which spoils the first command.

    def _receive(self, text: str) -> None:
        *commands, self._pending = (self._pending + text).split("\r")
        for command in commands:
            self.transcript.append(command)
            if self.faults.strikes("silent"):
                continue
            value = self._execute(command)
            if command == "ens" and self.faults.strikes("toggle_unanswered"):
                continue
            echo = command.removeprefix("~")
            self._unsent += f" {echo}\r" + ("" if value is None else f"{value}\r") + "> "
            if not self.faults.strikes("late_reply"):
                reply, self._unsent = self._unsent, ""
                (self._send_in_pieces if self.faults.strikes("pieces") else self._send)(reply)

    def _execute(self, command: str) -> object:
        match command.partition("="):
            case "id?", "", "":
                return "THORLABS SC10 VERSION 1.07"
            case "ens?", "", "":
                return int(self._enabled)
            case "closed?", "", "":
                return int(self._scene.world.shutter_blocking)
            case "interlock?", "", "":
                return int(self.faults.strikes("interlock"))
            case "mode?", "", "":
                return self._mode
            case "mode", "=", "1" | "2" | "3" | "4" | "5" as mode:
                self._mode = int(mode)
            case "ens", "", "":
                self._enabled = not self._enabled and not self.faults.strikes("interlock")
            case _:
                return _REFUSAL
        self._move()
        return None

    def _move(self) -> None:
        if not self.faults.strikes("stuck"):
            with self._scene.now() as world:
                world.shutter_blocking = not (self._enabled and self._mode == _MANUAL)
