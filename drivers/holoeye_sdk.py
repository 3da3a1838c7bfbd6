"""The `holoeye-sdk` driver: an SLM through HOLOEYE's SLM Display SDK, version 3 or 4."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from drivers.vendor import import_sdk, translated
from labctl.core.settings import Settings
from labctl.devices import (
    Backend,
    BackendContext,
    DeviceBusy,
    DeviceError,
    DeviceTimeout,
    SdkMissing,
    Slm,
    SlmSpec,
)

_INSTALL = "Install HOLOEYE's SLM Display SDK and set `sdk_folder`, or use the `screen` driver."
_CHECK = "Check the SLM's cable and power, and close HOLOEYE's own programs."
# Each version's installer sets one of these to its folder.
_VARIABLES = {"3": "HEDS_3_PYTHON_MODULES", "4.0": "HEDS_4_0_PYTHON", "4.1": "HEDS_4_1_PYTHON"}


class _Options(Settings):
    version: Literal["3", "4.0", "4.1"] = "4.0"
    preselect: str = ""
    sdk_folder: Path | None = None
    settle_s: float = Field(default=SlmSpec.settle_s, ge=0, le=60)
    timeout_s: float = Field(default=4, gt=0, le=600)

    @model_validator(mode="after")
    def _selects_a_panel(self) -> Self:
        if self.version == "3" and self.preselect:
            raise ValueError("version 3 cannot choose a panel, so leave `preselect` out")
        if self.version != "3" and not self.preselect:
            raise ValueError("`preselect` must name the panel, as in 'serial:1234' or 'index:0'")
        return self


class _SdkSlm(Slm):
    # The SDK is one for the whole process, so this is too: what is open, by its `preselect`.
    _open_panels: ClassVar[set[str]] = set()

    def __init__(self, options: _Options, context: BackendContext) -> None:
        super().__init__(context.name, SlmSpec(context.geometry.panel_shape, options.settle_s))
        self._options = options
        self._held = ExitStack()

    def _close(self) -> None:
        with translated(self.name, "closing it failed", _CHECK):
            self._held.close()

    def _claim(self, remedy: str) -> None:
        if self._options.preselect in self._open_panels:
            raise DeviceBusy(self.name, "the SDK already has this panel open", remedy)
        self._open_panels.add(self._options.preselect)
        self._held.callback(self._open_panels.remove, self._options.preselect)

    def _other_version(self, installed: str) -> SdkMissing:
        problem = f"the installed SDK is version {installed}, not {self._options.version}"
        remedy = f'Set version = "{installed}" in the bench file.'
        return SdkMissing(self.name, problem, remedy if installed in _VARIABLES else _INSTALL)

    def _folder(self) -> Path:
        variable = _VARIABLES[self._options.version]
        if self._options.sdk_folder is not None:
            # HOLOEYE's modules find their library by this variable.
            os.environ[variable] = str(self._options.sdk_folder.absolute())
        if variable not in os.environ:
            for version, theirs in _VARIABLES.items():
                if theirs in os.environ and version[0] == self._options.version[0]:
                    raise self._other_version(version)
            raise SdkMissing(self.name, f"{variable} is not set", _INSTALL)
        return Path(os.environ[variable])

    def _check_shape(self, height: int, width: int) -> None:
        if (height, width) != self.spec.shape:
            raise DeviceError(
                self.name,
                f"the SDK opened a screen of {width} x {height}",
                f"Choose the SLM's screen, and give it {self.spec.shape[1]} x "
                f"{self.spec.shape[0]} and 100% scaling in the display settings.",
            )

    def _readings(self) -> dict[str, Callable[[], Any]]:
        return super()._readings() | {"sdk": lambda: self._options.version}


@cache
def _only_instance(sdk: ModuleType) -> Any:
    """Never dropped: an instance that is collected closes the window, whoever has it by then."""
    return sdk.SLMInstance()


class HoloeyeSdk3Slm(_SdkSlm):
    def _open(self) -> None:
        self._sdk = import_sdk(self.name, "holoeye.slmdisplaysdk", _INSTALL, [self._folder()])
        self._claim("Version 3 drives one SLM. Use the `screen` driver or version 4 for the rest.")
        with translated(self.name, "the SDK cannot open it", _CHECK):
            self._slm = _only_instance(self._sdk)
            if not self._slm.requiresVersion(3):
                raise SdkMissing(self.name, "the installed SDK is not version 3", _INSTALL)
            self._check(self._slm.open())
            self._held.callback(self._slm.close)
            # Dropped later, the handle would free whichever frame has its number by then.
            self._held.callback(setattr, self, "_handle", None)
            self._check_shape(self._slm.height_px, self._slm.width_px)

    def _write(self, levels: NDArray[np.uint8]) -> None:
        with translated(self.name, "showing a frame failed", _CHECK):
            code, handle = self._slm.loadData(np.array(levels, order="C"))
            self._check(code)
            self._check(self._slm.showDatahandle(handle))
            timeout_ms = round(self._options.timeout_s * 1e3)
            self._check(self._slm.datahandleWaitFor(handle, self._sdk.State.Visible, timeout_ms))
            self._handle = handle  # The SDK frees a frame when its handle is dropped.

    def _check(self, code: int) -> None:
        if code != self._sdk.ErrorCode.NoError:
            said = os.fsdecode(self._slm.errorString(code) or f"error {code}")
            raise DeviceError(self.name, f"the SDK says: {said}", _CHECK)


class HoloeyeSdk4Slm(_SdkSlm):
    def _open(self) -> None:
        root = self._folder()
        folders = [root / "api" / "python", root / "examples"]
        self._heds = import_sdk(self.name, "HEDS", _INSTALL, folders)
        self._types = import_sdk(self.name, "hedslib.heds_types", _INSTALL, folders)
        # Starting or closing the SDK for one panel would take the others' windows down.
        if not self._open_panels:
            with translated(self.name, "the SDK does not start", _INSTALL, SdkMissing):
                self._start_sdk()
        self._held.callback(self._close_sdk_if_last)
        self._claim("Give each SLM its own `preselect` in the bench file.")
        self._handle = None
        with translated(self.name, f"the SDK cannot open {self._options.preselect}", _CHECK):
            self._slm = self._heds.SLM.Init(self._options.preselect, openPreview=False)
            self._check(self._slm.errorCode())
            self._held.callback(self._slm.window().close)
            self._check_shape(self._slm.height_px(), self._slm.width_px())

    def _start_sdk(self) -> None:
        sdk = self._heds.SDK
        try:
            self._check(sdk.Init(*map(int, self._options.version.split("."))))
        except (AssertionError, DeviceError) as error:
            if (installed := f"{sdk.Major()}.{sdk.Minor()}") != self._options.version:
                raise self._other_version(installed) from error
            raise

    def _close_sdk_if_last(self) -> None:
        if not self._open_panels:
            self._heds.SDK.Close()

    def _write(self, levels: NDArray[np.uint8]) -> None:
        with translated(self.name, "showing a frame failed", _CHECK):
            code, handle = self._slm.loadImageData(np.array(levels, order="C"))
            self._check(code)
            previous, self._handle = self._handle, handle
            try:
                self._check(handle.show())
                self._wait_until_visible(handle)
            finally:
                if previous is not None:
                    previous.release()

    def _wait_until_visible(self, handle: Any) -> None:
        """The SDK's own wait has no time-out."""
        visible = (self._types.HEDSDHST_Visible, self._types.HEDSDHST_VisibleDurationFinished)
        deadline_s = time.monotonic() + self._options.timeout_s
        while True:
            # `getState` gives only what this call last fetched from the renderer.
            self._check(self._heds.SDK.libapi.heds_datahandle_read_internal_data(handle.id()))
            code, state = handle.getState()
            self._check(code)
            if state in visible:
                return
            if time.monotonic() > deadline_s:
                raise DeviceTimeout(self.name, "the frame never became visible", _CHECK)
            time.sleep(0.002)

    def _check(self, code: int) -> None:
        if code != self._types.HEDSERR_NoError:
            said = self._heds.SDK.ErrorString(code)
            raise DeviceError(self.name, f"the SDK says: {said}", _CHECK)


def _build(options: _Options, context: BackendContext) -> Slm:
    return (HoloeyeSdk3Slm if options.version == "3" else HoloeyeSdk4Slm)(options, context)


SLM = Backend(_Options, _build)
