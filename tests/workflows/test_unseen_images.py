"""No figure counts an image that went into the model, whatever happens to the files."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import labctl
from labctl import ensembles, workflows as w
from labctl.bench import save_bench_config
from labctl.data import load_dataset
from labctl.data.hashes import for_test_by_name
from labctl.data.images import ImageSource
from labctl.data.pictures import png_bytes
from labctl.data.sources import Parts, Split
from labctl.data.splits import Splits, held_back, shuffled_order, split_for_validation
from labctl.models.model import Model
from labctl.training.routine import held_back_from
from tests.ensembles.tiny import write_pool
from tests.support import tiny_config

LABELS = ("1", "2", "7")
TRAIN = {"curves": "c.csv", "geometry": "b.toml", "data": "set", "basis_steps": 2, "components": 4}


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch, digits):
    """Ninety digits in class folders."""
    monkeypatch.chdir(tmp_path)
    Path("c.csv").write_text("grey,amplitude,phase_rad\n0,1,0\n128,1,3\n255,1,6")
    save_bench_config(tiny_config(), "b.toml")
    write_pictures("set", digits.training.first(90))


def write_pictures(folder, images, stem=""):
    for index, (pixels, known) in enumerate(zip(images.pixels, images.classes, strict=True)):
        Path(folder, LABELS[known]).mkdir(parents=True, exist_ok=True)
        Path(folder, LABELS[known], f"{stem}{index:03}.png").write_bytes(png_bytes(pixels))


def contents(*sets):
    """Told by the pixels themselves, so as not to rely on the hashes."""
    return {pixels.tobytes() for images in sets for pixels in images.pixels}


def loaded(folder="set"):
    return load_dataset(folder, LABELS, 28)


def trained(out="m", **more):
    return w.run(w.Train(out=out, **TRAIN | more))


@pytest.fixture
def given_to_the_trainer(monkeypatch):
    """The images of each training."""
    from labctl.training import routine

    given, trainer = [], routine.Trainer
    monkeypatch.setattr(
        routine,
        "Trainer",
        lambda job, images, run: given.append(images) or trainer(job, images, run),
    )
    return given


def test_deleting_a_picture_changes_no_figure():
    before, test = trained(), contents(loaded().test)
    for label in LABELS:
        files = sorted(Path("set", label).iterdir())
        in_test = {png_bytes(pixels) for pixels in loaded().test.pixels}
        next(file for file in files if file.read_bytes() not in in_test).unlink()
    after = w.run(w.Evaluate(model="m"))
    assert (after["accuracy"], after["images"]) == (before["test_accuracy"], before["images"])
    assert contents(Model.load("m").dataset().test) == test


def test_copies_of_a_picture_fall_on_one_side_at_any_size(digits):
    test = contents(loaded().test)
    write_pictures("set", digits.training.first(90), "copy of ")
    dataset, splits = loaded(), Splits.of(loaded())
    assert contents(dataset.test) == test and len(dataset.test) == 2 * len(test)
    for parts in (split_for_validation(dataset.training, 3), (splits.validation, splits.training)):
        assert sum(len(contents(one)) for one in (*parts, dataset.test)) == 90
    assert set(load_dataset("set", LABELS, 20).test.hashes) == set(dataset.test.hashes)


@pytest.mark.parametrize("seed", range(3))
def test_no_trained_image_is_counted_after_any_housekeeping(seed, digits, given_to_the_trainer):
    """The set has its own split, so a picture can also be moved across it."""
    rng, spare = np.random.default_rng(seed), digits.test
    Path("own").mkdir()
    shutil.copytree("set", "own/train")
    write_pictures("own/test", spare.first(30))
    for data in ("set", "own"):
        given_to_the_trainer.clear()
        for turn in range(2):
            trained(f"{data}{turn}", data=data, seed=turn, start=f"{data}0" if turn else None)
            for step in range(40):
                files = sorted(Path(data).rglob("*.png"))
                file = files[rng.integers(len(files))]
                folder = rng.choice(sorted(Path(data).rglob(file.parent.name)))
                other = folder / f"{rng.integers(10**9)}.png"
                if step % 4 == 0:
                    other.write_bytes(png_bytes(spare.pixels[rng.integers(len(spare))]))
                elif step % 4 == 1:
                    file.unlink()
                else:
                    (shutil.move if step % 4 == 2 else shutil.copy)(file, other)
            model, learned = Model.load(f"{data}{turn}"), contents(*given_to_the_trainer)
            dataset, found = model.dataset(), w.run(w.Evaluate(model=f"{data}{turn}"))
            validation, _ = held_back_from(model, dataset.training)
            assert not learned & contents(dataset.test, validation)
            assert found["images"] == len(dataset.test)
            assert found["images"] + found.get("left_out_images", 0) == len(loaded(data).test)


def test_going_on_with_another_seed_validates_on_unlearned_images(given_to_the_trainer):
    first, second = trained(), trained("n", start="m", seed=5)
    assert contents(given_to_the_trainer[0]) == contents(given_to_the_trainer[1])
    assert second["validation_images"] == first["validation_images"] > 0


def test_every_report_leaves_out_what_any_ancestor_learned(digits):
    trained()
    write_pictures("other", digits.test.first(60))
    trained("n", start="m", data="other")
    w.run(w.Defend(model="n", out="d", steps=1, budget=2, batch=4))
    w.run(w.ExportModel(model="d", out="x"))
    masks = [f"x/slm{slm}.png" for slm in (1, 2, 3)]
    w.run(w.ImportMasks(masks=masks, layout="x/layout.json", curves=["c.csv"], out="i"))
    for folder in ("mixed/train", "mixed/test"):
        write_pictures(folder, loaded().training[:6])
    write_pictures("mixed/test", digits.training[-9:], "new")
    shared = {"model": "i", "data": "mixed"}
    for spec in (
        w.Evaluate(**shared),
        w.AttackModel(**shared),
        w.Certify(budget=1, time_limit_s=0, **shared),
        w.MeasureRobustness(budgets=[1], certify=False, **shared),
    ):
        found = w.run(spec)
        assert (found["images"], found["left_out_images"]) == (9, 6)
        notices = labctl.Record(found["record"]).rows("Notice")
        assert any("training used them: 6." in row["text"] for row in notices)

    trained("stranger", data="other")
    compared = w.run(w.Compare(files=["stranger", "i"], data="mixed"))
    assert "9 test images" in str(compared) and "training used them: 6." in str(compared)
    attacked = w.run(w.AttackModel(model="stranger", data="mixed"))
    replayed = w.run(w.ReplayAttack(record=attacked["record"], model="i"))
    assert (attacked["images"], replayed["left_out_images"]) == (15, 6)
    assert len(labctl.Record(replayed["record"]).rows("Predicted")[0]["classes"]) == 9
    with pytest.warns(UserWarning, match="training used them: 6"):
        assert len(labctl.Evaluation(Model.load("i"), loaded("mixed").test).images) == 9


def test_a_set_that_repeats_its_training_images_for_the_test_is_split_by_content():
    for side in ("train", "test"):
        shutil.copytree("set", Path("twice", side))
    found, usual = trained(data="twice"), trained("n")
    assert (found["images"], found["left_out_images"]) == (usual["images"], 90 - usual["images"])
    assert found["test_accuracy"] == usual["test_accuracy"]


def test_a_network_of_ones_own_knows_its_images_and_claims_no_false_validation():
    trained()
    network, dataset = labctl.OpticalNetwork.from_model("m"), loaded()
    network.inputs(dataset.training), network.inputs(dataset.test)
    network.layers[0].phase_rad.data += 1
    network.to_model().save("own")
    assert set(Model.load("own").seen.learned) == set(dataset.training.hashes)
    found = trained("n", start="own")
    assert (found["validation_accuracy"], found["images"]) == (None, len(dataset.test))


def test_a_sets_own_validation_images_are_the_ones_kept_back(digits):
    splits = [digits.test[start : start + 30] for start in (0, 30, 60)]
    parts = Parts(*(Split(one.pixels, np.array(LABELS)[one.classes]) for one in splits))
    dataset = ImageSource(parts, LABELS, 28, None).dataset()
    assert contents(split_for_validation(dataset.training, 4)[0]) == contents(splits[2])
    assert contents(Splits.of(dataset).validation) == contents(splits[2])


def split_by_name():
    source = ImageSource.read("set", LABELS, 28)
    return source.dataset(for_test_by_name(source.parts.training.labels))


def test_a_released_model_and_its_descendants_keep_the_split_by_name():
    trained()
    model, then = Model.load("m"), split_by_name()
    history = model.history | {"data": then.training.summary(), "settings": {"seed": 4}}
    replace(model, history=history, seen=None).save("old")
    fifths = {
        f.read_bytes() for label in LABELS for f in sorted(Path("set", label).iterdir())[4::5]
    }
    assert {png_bytes(pixels) for pixels in Model.load("old").dataset().test.pixels} == fifths
    shuffled = then.training[shuffled_order(len(then.training), 4)]
    validation = shuffled[np.flatnonzero(held_back(shuffled.classes))]
    assert contents(held_back_from(Model.load("old"), then.training)[0]) == contents(validation)

    assert trained("new", start="old")["images"] == len(fifths)
    min(Path("set/1").iterdir()).unlink()
    assert contents(Model.load("new").dataset().test) == contents(then.test)
    with pytest.raises(labctl.InputError, match="cannot tell which ones it has learned"):
        w.run(w.Evaluate(model="old"))


def test_a_released_ensemble_keeps_its_split_and_a_new_one_knows_its_images():
    pool = {"pool": write_pool(count=2), "data": "set", "labels": LABELS, "workers": 1}
    w.run(w.TrainPool(out="pool", **pool))
    pruned = w.run(w.PruneEnsemble(scores="pool", out="e", draws=0))
    shutil.copytree("set", "all/train"), shutil.copytree("set", "all/test")
    found = w.run(w.EvaluateEnsemble(ensemble="e", data="all"))
    assert (found["images"], found["left_out_images"]) == (pruned["images"], 90 - pruned["images"])
    assert found["accuracy"] == pytest.approx(pruned["test_accuracy"])

    ensemble = ensembles.Ensemble.load("e")
    source = ImageSource.read("set", LABELS, ensemble.input_px)
    then = Splits.of(source.dataset(for_test_by_name(source.parts.training.labels)))
    history = {"data": then.summary() | {"identity": then.identity}}
    assert replace(ensemble, history=history, seen=None).splits().identity == then.identity


@pytest.mark.parametrize("each", [2, 10, 100])
@pytest.mark.parametrize("limit", [3, 6, 9])
def test_a_limit_takes_every_class_from_two_sorted_days(digits, each, limit):
    two_days = np.tile(np.repeat(range(3), each), 2)
    images = replace(digits.training[: len(two_days)], classes=two_days)
    assert np.bincount(images.first(limit).classes).tolist() == [limit // 3] * 3


def test_a_limit_takes_the_first_of_shuffled_images(digits):
    images = replace(digits.training, classes=np.random.default_rng(0).integers(10, size=1200))
    for limit in (1, 5, 20, 100, 1000):
        assert np.array_equal(images.first(limit).pixels, images.pixels[:limit])


def test_the_commands_limit_is_a_fair_sample(digits):
    trained()
    order = np.concatenate([at + np.argsort(digits.test.classes[at : at + 60]) for at in (0, 60)])
    x, y = digits.test.pixels[order], np.array(LABELS)[digits.test.classes[order]]
    np.savez("days.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    found = w.run(w.Evaluate(model="m", data="days.npz", limit=12))
    assert np.sum(found["confusion"], axis=1).tolist() == [4, 4, 4]
