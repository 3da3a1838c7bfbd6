"""The logic that the pages call, without a window."""

import csv

import numpy as np
import pytest

from gui.widgets.meter import power_text
from labctl.core.errors import InputError
from labctl.data.drawings import drawing_as_image
from labctl.data.pictures import png_bytes
from labctl.measurement.live import saturated_share
from labctl.measurement.manual import ManualControl
from labctl.measurement.slm_patterns import Pattern
from labctl.runs import Record, Runner
from labctl.workflows.records.exporting import export_record
from tests.support import SMALL, small_bench

pytestmark = pytest.mark.gui


def test_text_does_not_become_a_formula(tmp_path):
    def chatter(bench, texts, run):
        for text in texts:
            run.say(text)

    runner = Runner(tmp_path)
    runner.run(chatter, None, ["=1+1", " @x", "-2+3", "µ, plain"])
    export_record(Record(runner.written[0]), tmp_path, "png")
    with next(tmp_path.glob("*Notice.csv")).open(encoding="utf-8-sig") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [
            "'=1+1",
            "' @x",
            "'-2+3",
            "µ, plain",
        ]


def test_patterns(tmp_path):
    grating = Pattern(slm=1, kind="grating", period_px=4, grey=9).frame(SMALL)
    assert grating[5, :8].tolist() == [9, 9, 0, 0] * 2 and (grating == grating[0]).all()
    path = tmp_path / "pattern.png"
    path.write_bytes(png_bytes(np.full((2, 2), 7, np.uint8)))
    frame = Pattern(slm=0, kind="image", file=path).frame(SMALL)
    assert frame[383:385, 511:513].sum() == frame.sum() == 28
    path.write_bytes(png_bytes(np.zeros((800, 2), np.uint8)))
    with pytest.raises(InputError, match="Crop it"):
        Pattern(slm=0, kind="image", file=path).frame(SMALL)


def test_a_lens_focuses_and_live_view_does_not_spoil_a_reading(small_model, digits):
    image = digits.test[:1].binary(SMALL.input_px)[0]
    with small_bench() as bench:
        control = ManualControl(bench, lambda _: None)
        control.deploy(small_model)
        first = control.read(small_model, image).powers
        control.set_exposure_s(bench.camera.exposure_s / 2)
        assert control.read(small_model, image).powers.sum() == pytest.approx(first.sum(), rel=0.1)

        bench.show({i: r.brightest for i, r in enumerate(small_model.calibration.responses)})
        control.set_exposure_s(0)
        flat = control.live.grab().counts.max()
        lens = Pattern(slm=3, kind="lens", focal_length_m=SMALL.gaps_m[3])
        control.show(lens, small_model.calibration)
        assert control.live.grab().counts.max() > 3 * flat
        assert control.read(small_model, image) is None


def test_hot_pixels_are_not_saturation():
    counts = np.zeros((10, 10), np.uint16)
    counts[0, 0] = counts[5, 5] = 1023
    assert saturated_share(counts, 1023) == 0
    counts[5:7, 5:7] = 1023
    assert saturated_share(counts, 1023) == 0.05


def test_a_drawing_is_centred_and_scaled():
    strokes = np.zeros((200, 200), np.uint8)
    strokes[10:110, 10:25] = 255
    rows, columns = np.nonzero(drawing_as_image(strokes).binary(100)[0])
    assert (rows.mean(), columns.mean(), np.ptp(rows)) == pytest.approx((49.5, 49.5, 71), abs=2)


def test_the_readout_has_four_figures():
    texts = [power_text(w) for w in (1.23456e-3, 999.99e-6, 45.678e-9, float("nan"))]
    assert texts == ["1.235 mW", "1.000 mW", "45.68 nW", "Overload"]
