"""Adversarial training of the loaded model."""

from pathlib import Path
from typing import Any

from gui.jobs import Job
from gui.pages.page import seed_field
from gui.session import Session
from gui.widgets.fields import Button, Number, Switch
from gui.widgets.layouts import Group
from labctl.attacks import Defence, DefenceSettings, defend
from labctl.runs import Runner


class DefencePanel(Group):
    def __init__(self, session: Session) -> None:
        usual, some = DefenceSettings(), (1, 100_000)
        numbers = {
            "budget": Number("The flips to withstand.", some, usual.budget, "px"),
            "steps": Number("Steps of gradient descent.", some, usual.steps),
            "batch": Number("Attacked in each step.", some, usual.batch, "images"),
            "seed": seed_field("Seeds the batches."),
        }
        super().__init__("", *((key.capitalize(), number) for key, number in numbers.items()))
        self._session, self.numbers = session, numbers
        self.erase = Switch("Against erasing too", "Its attacks may darken bright pixels.")
        self.start = Button(
            "Defend the model",
            "Train it further on attacked images, then save and load the result.",
            self._defend,
            self._needs,
        )
        self.form.addRow(self.erase)
        self.form.addRow(self.start)

    def fill_in(self, settings: dict[str, Any]) -> None:
        self.erase.setChecked(settings["erase"])
        for key, number in self.numbers.items():
            number.set_si(settings[key])

    def _needs(self) -> str:
        session = self._session
        if session.loaded and session.loaded.model.input_mode != "binary":
            return "The defence needs a model of binary inputs."
        return session.needs_test_images() or session.needs_no_job()

    def _defend(self) -> None:
        session, loaded = self._session, self._session.loaded
        assert loaded is not None and loaded.training is not None
        values = {key: number.whole for key, number in self.numbers.items()}
        settings = DefenceSettings.parse(values | {"erase": self.erase.isChecked()}, "The defence")
        params, new_path = (
            Defence(loaded.model, loaded.training, settings),
            session.new_file("model"),
        )

        def work(runner: Runner) -> Path:
            runner.run(defend, None, params).save(path := new_path())
            return path

        source = loaded.training.source or ""
        job = Job("Defending", on_bench=False)
        session.start(job, work, lambda path: session.load_model(path, source))
