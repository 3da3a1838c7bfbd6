"""The Deploy page: a model on the SLMs, and what the light makes of each image."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gui.dialogs import FileKind
from gui.forms.file_kinds import MODEL_FILE
from gui.forms.spec_form import SpecForm
from gui.jobs import RunningJob
from gui.pages.model_page import BatchPage
from gui.pages.readout_words import readout_words
from gui.session import LoadedModel, Session
from gui.widgets.confusion import ConfusionView
from gui.widgets.fields import Button, Number, Text
from gui.widgets.layouts import Group, column, row, side_panel
from gui.widgets.pad import DrawingPad
from gui.widgets.pictures import Picture, Shares, glowing, marked, tones
from labctl.data.drawings import drawing_as_image
from labctl.measurement.classification import Measured, Predicted
from labctl.measurement.deployment import Reading
from labctl.measurement.health import SuspectReading
from labctl.models.input_modes import Inputs
from labctl.reports.stage_figures import detector_boxes
from labctl.workflows import Deploy, Evaluate, ExportModel

_EXPORT_FOLDER = FileKind("Choose a folder for the masks", "folder", "exports")
# A pattern's tones, and the detectors' powers.
_Answer = tuple[NDArray[np.uint8], NDArray[Any]]


class DeployPage(BatchPage):
    title = "Deploy"
    remembered = ("count", "place")
    jobs = (Deploy, Evaluate, ExportModel)

    def __init__(self, session: Session) -> None:
        super().__init__(session, images=100)
        self.model_name, self.light_cost = Text(), Text()
        self.index = Number("Which of the test images to show.", (1, 1), 1)
        self.index.edited.connect(self.look)
        # The model and whether it was on the bench, when the page last looked.
        self._seen: tuple[LoadedModel | None, bool] = (None, False)
        self.load = Button(
            "Load…",
            "Load a trained model, or an ensemble made for the bench.",
            lambda: self.pick(MODEL_FILE, session.load_model),
            session.needs_no_job,
        )
        self.export = Button(
            "Export…",
            "Write the masks as PNGs, for other programs.",
            lambda: self.pick(_EXPORT_FOLDER, self._export),
            lambda: session.needs_model() or session.needs_no_job(),
        )
        # It changes the loaded images at once, and reaches a job by way of them.
        self.data = SpecForm(session, Evaluate, "data")["data"]
        self.data.chosen.connect(self._change_data)
        self.main = self.starter(Evaluate, "Run the test images", self.needs_for_batch)
        self.input = Picture("Input", "Choose test data, or draw.")
        self.measured = Picture("Measured", "Put the model on the SLMs.")
        self.predicted = Picture("Predicted", "")
        self.shares = Shares("Share of each label (%)", "")
        self.verdict = Text().emphasise(1.2).reserve(1)
        self.pad, self.confusion = DrawingPad(), ConfusionView()
        self.pad.stroke_ended.connect(self._classify_drawing)
        self.wipe = Button("Wipe", "Clear the pad. The right mouse button does too.", self.pad.wipe)
        self.confusion.picked.connect(self._pick)
        self._showing: object = None
        self._truth: int | None = None
        self._answers: dict[str, _Answer] = {}
        # What the last run on the bench saw, by image.
        self._recorded: dict[int, _Answer] = {}
        controls = side_panel(
            Group("Model", self.model_name, row(self.load, self.export), self.check, self.put),
            Group("Test images", ("Data", self.data), ("Show image", self.index)),
            Group("Test run", *self.count.lines(), ("Where", self.place), self.main),
            self.light_cost,
        )
        views = row((self.input, 3), (self.measured, 4), (self.predicted, 4), (self.shares, 4))
        below = row((column((self.pad, 1), self.wipe), 1), (self.confusion, 4))
        promise = "An input appears here, beside its light in the model and on the camera."
        results = column(self.verdict, (views, 1), (below, 1))
        self.setLayout(row(controls, (self.once_filled(results, promise), 1)))

    @property
    def is_empty(self) -> bool:
        return self.session.loaded is None

    def guide(self) -> str:
        if self.job is not None:
            return "Classifying. Click a cell of the matrix to see its images."
        if self.session.loaded is None:
            return "Load a model, or train one on the Train page."
        if self.session.deployed:
            return "The model is on the SLMs. Draw a digit, step through the images, or run them."
        return self.put.needs() or "Put the model on the SLMs, to see the light's own answer."

    def refresh(self) -> None:
        self.data.setEnabled(not (self.session.needs_model() or self.session.job))
        if self.session.loaded is None:
            self.model_name.setText("None is loaded.")
        now = (self.session.loaded, self.session.deployed)
        if self.isVisible() and self.job is None and now != self._seen:
            self._seen = now
            self.look_again()
        super().refresh()

    def forget_model(self) -> None:
        self._recorded, self._showing = {}, None
        self.confusion.begin(None)
        self.verdict.clear()
        self.light_cost.clear()
        self.shares.display((), {})
        for picture in (self.input, self.measured, self.predicted):
            picture.display(None)
        if (loaded := self.session.loaded) is not None:
            self.model_name.setText(f"{loaded.path.stem}: {', '.join(loaded.model.labels)}")
            self.data.put(loaded.data)
            self.index.count_to(len(loaded.test) if loaded.test else 1)

    def test_image(self) -> tuple[Inputs, int] | None:
        """The chosen one, and its class."""
        loaded = self.session.loaded
        if loaded is None or loaded.test is None:
            return None
        one = loaded.test[self.index.whole - 1 : self.index.whole]
        return loaded.model.inputs(one)[0], int(one.classes[0])

    def look(self) -> None:
        if (chosen := self.test_image()) is not None:
            self._inspect(*chosen, f"Test image {self.index.whole}")

    def look_again(self) -> None:
        # Reading a drawing may itself close the shutter for a moment, which must not replace it.
        shows_drawing = self._showing is not None and self._truth is None
        self._classify_drawing() if shows_drawing and self.pad.strokes.any() else self.look()

    def draw(self, update: object) -> None:
        if self.job is None:
            return
        if isinstance(update, Measured):
            self._recorded[update.index] = (tones(update.pattern), update.powers)
            self.confusion.add({update.index: int(update.powers.argmax())})
            self._pick(update.index)
        elif isinstance(update, SuspectReading):
            self._recorded.pop(update.index, None)
            self.confusion.remove(update.index)
        elif isinstance(update, Predicted) and not self.job.on_bench:
            self.confusion.add(dict(enumerate(update.powers.argmax(axis=1).tolist())))

    def begin(self, spec: Any, job: RunningJob) -> None:
        super().begin(spec, job)
        loaded, bench = self.session.loaded, self.session.bench
        if isinstance(spec, Evaluate) and loaded is not None and loaded.test is not None:
            where = f"on the {bench.nature} bench" if bench and job.on_bench else "in the model"
            self._recorded = {}
            self.light_cost.clear()
            self.confusion.begin(loaded.test.first(spec.limit), where)

    def finish(self, spec: Any, result: Any) -> None:
        if isinstance(spec, ExportModel):
            self.session.say(f"Wrote {len(result.files)} files to {spec.out}.")
        elif isinstance(spec, Evaluate):
            lines = result.report_lines().items()
            self.light_cost.setText("\n".join(f"{name}: {figure}" for name, figure in lines))
            self.session.say(
                f"{result.accuracy:.1%} of {result.images} test images were right, "
                f"measured in the {result.measured_in}.{readout_words(result)}"
            )

    def _ended(self) -> None:
        if self.job is not None and self.job.title != Deploy.title:
            self._seen = (self.session.loaded, self.session.deployed)
        super()._ended()

    def _pick(self, index: int) -> None:
        self.index.set_si(index + 1)
        if (chosen := self.test_image()) is not None:
            self._inspect(*chosen, f"Test image {index + 1}", self._recorded.get(index))

    def _classify_drawing(self) -> None:
        if (loaded := self.session.loaded) is None:
            self.verdict.setText(self.session.needs_model())
        else:
            image = loaded.model.inputs(drawing_as_image(self.pad.strokes))[0]
            self._inspect(image, None, "Your drawing")

    def _inspect(
        self, image: Inputs, truth: int | None, name: str, seen: _Answer | None = None
    ) -> None:
        """Ask the model and, unless its answer has been `seen`, the bench."""
        loaded, showing = self.session.loaded, object()
        assert loaded is not None
        self._showing, self._truth, self._answers = showing, truth, {"Bench": seen} if seen else {}
        self.input.title = name
        self.input.display(marked(image))

        def predict() -> _Answer:
            return tones(loaded.predictor.pattern(image)), loaded.predictor.powers(image[None])[0]

        def answered(place: str, answer: _Answer | Reading | None) -> None:
            if isinstance(answer, Reading):
                answer = (tones(answer.pattern), answer.powers)
            if self._showing is showing and answer is not None:
                self._answers[place] = answer
                self._show_answers(loaded)

        self.session.model_worker.submit(predict, partial(answered, "Model"), replaces="pattern")
        if seen is None and self.session.deployed:
            self.session.command(
                lambda control: control.read(loaded.model, image),
                partial(answered, "Bench"),
                "read",
            )
        self._show_answers(loaded)

    def _show_answers(self, loaded: LoadedModel) -> None:
        model, boxes = loaded.model, detector_boxes(loaded.model)
        self.predicted.hint = "Predicting…"
        self.measured.hint = "Measuring…" if self.session.deployed else "Put the model on the SLMs."
        words = [] if self._truth is None else [f"True label: {model.labels[self._truth]}"]
        powers = {}
        for place, picture in (("Model", self.predicted), ("Bench", self.measured)):
            answer = self._answers.get(place)
            picture.display(glowing(answer[0]) if answer else None, boxes)
            if answer:
                powers[place] = answer[1]
                words.append(f"{place}: {model.labels[int(answer[1].argmax())]}")
        self.shares.hint = "Predicting…"
        self.shares.display(model.labels, powers)
        self.verdict.setText("     ".join(words))

    def _change_data(self) -> None:
        if (loaded := self.session.loaded) is not None:
            source = self.data.get()
            # Until the others are loaded, which may fail, a run uses these.
            self.data.put(loaded.data)
            self.session.load_model(loaded.path, Path(source) if source else None)

    def _export(self, folder: Path) -> None:
        assert self.session.loaded is not None
        self.run(ExportModel(model=self.session.loaded.path, out=folder))
