"""A camera that instrumental-lib opens as one of its own, and that looks into a given scene."""

from instrumental.drivers.cameras import Camera


class SceneCamera(Camera):
    _INST_PARAMS_ = ("serial",)
    width = max_width = 1440
    height = max_height = 1080
    scene = None

    def start_capture(self, **keywords):
        self._handle_kwds(keywords)
        self._frame = self.scene.expose(keywords["exposure_time"].m_as("s"))

    def get_captured_image(self, timeout="1s", copy=True):
        timeout.m_as("s")
        return self._frame

    def grab_image(self, timeouts="1s", copy=True, **keywords):
        self.start_capture(**keywords)
        return self.get_captured_image(timeouts, copy)

    def start_live_video(self, **keywords):
        raise AssertionError("a live frame may be stale")

    stop_live_video = wait_for_frame = latest_frame = start_live_video
