"""The contracts as tests. `__main__` supplies the devices."""

from labctl.testing import contracts


class TestSlm(contracts.SlmContract):
    role = "slm"


class TestCamera(contracts.CameraContract):
    role = "camera"


class TestMeter(contracts.MeterContract):
    role = "meter"


class TestShutter(contracts.ShutterContract):
    role = "shutter"


class TestMount(contracts.MountContract):
    role = "mount"
