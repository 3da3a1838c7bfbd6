import dataclasses

import numpy as np
import pytest

from labctl.core.errors import InputError
from labctl.measurement.classification import Evaluation, evaluate
from labctl.measurement.deployment import Deployment
from labctl.measurement.photometer import NoLight, Photometer
from labctl.models.prediction import Predictor
from labctl.optics.alignment import Region
from labctl.runs import Runner
from labctl.workflows.records.report import write_report
from tests.support import small_bench, world_of


def test_the_bench_shows_the_pattern_that_the_model_predicts(small_model, digits, run):
    image = digits.test.binary(48)[0]
    with small_bench() as bench:
        reading, world = Deployment(bench, small_model, run).read(image), world_of(bench)
    predicted = Predictor(small_model).pattern(image)
    # Only where the window's light falls: round it, light passes that the model leaves out.
    middle = Region(-20, -30, 40, 60).within(small_model.view)
    assert np.corrcoef(reading.pattern[middle].ravel(), predicted[middle].ravel())[0, 1] > 0.9
    # The aperture model has absolute power only roughly, but a lost fill factor would be 78-fold.
    losses = np.prod([np.abs(t).max() ** 2 for t in world.truth.transmissions(world.angles_rad)])
    counts_per_j = 0.67 / 3.734e-19 * 1023 / 11_000 * (3.45 / 36) ** 2
    wanted = Predictor(small_model).powers(image[None]).max() * world.truth.laser_power_w * losses
    assert 0.5 < reading.powers.max() / (wanted * counts_per_j) < 2


def test_the_right_masks_classify_and_wrong_ones_do_not(small_model, digits, run):
    mirrored = dataclasses.replace(small_model, levels=small_model.levels[:, :, ::-1])
    with small_bench() as bench:
        right, wrong = (
            evaluate(bench, Evaluation(model, digits.test[:30]), run)
            for model in (small_model, mirrored)
        )
    assert right.accuracy >= 0.9 and wrong.accuracy < 0.65
    assert right.bench.confusion.sum(axis=1).tolist() == [10, 10, 10]


def test_a_model_from_another_bench_is_refused_before_any_mask_is_shown(small_model, run, events):
    remedy = 'preset = "ideal" and seed = 0, or .* `labctl prepare`'
    with small_bench(seed=1) as bench, pytest.raises(InputError, match=remedy):
        Deployment(bench, small_model, run)
    assert not events


def test_a_detector_off_the_sensor_is_refused(small_model, run):
    model = dataclasses.replace(small_model, detectors=(Region(50, 0, 6, 6),) * 3)
    with small_bench() as bench, pytest.raises(InputError, match="not on the camera"):
        Deployment(bench, model, run)


def test_light_is_measured_alike_at_any_exposure_despite_room_light_and_hot_pixels():
    with small_bench("harsh") as bench:
        bench.show({0: 255, 1: 0, 2: 0, 3: 0})
        photometer, world = Photometer(bench), world_of(bench)
        bright = photometer.shoot()
        world.optical_density = 1  # Behind the photometer's back.
        dim = photometer.shoot()
    assert dim.exposure_s > 3 * bright.exposure_s
    assert dim.rate.mean() / bright.rate.mean() == pytest.approx(0.1, rel=0.06)
    assert dim.counts.max() < 1023


@pytest.mark.parametrize("preset", ["ideal", "harsh"])
def test_darkness_is_not_taken_for_light_at_the_longest_exposure(preset):
    with small_bench(preset, beam_blocked=True) as bench, pytest.raises(NoLight):
        Photometer(bench).shoot()


def test_a_beam_too_bright_for_the_shortest_exposure_gets_a_filter():
    with small_bench() as bench:
        world = world_of(bench)
        world.truth = dataclasses.replace(world.truth, laser_power_w=0.3)
        bench.show({0: 255, 1: 0, 2: 0, 3: 0})
        assert Photometer(bench).shoot().counts.max() < 1023
        assert bench.optical_density == world.optical_density > 0


def test_users_text_stays_text_in_a_report(small_model, digits, tmp_path):
    labels = ("<script>", "$\\nosuch$", "a&b")
    model, images = (dataclasses.replace(x, labels=labels) for x in (small_model, digits.test[:6]))
    runner = Runner(tmp_path)
    runner.run(evaluate, None, Evaluation(model, images))
    write_report(tmp_path / "report.html", runner.written, {"Labels": ", ".join(labels)})
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert page.count("<img") == 2
