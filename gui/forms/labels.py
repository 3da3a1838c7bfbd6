"""A form's labels follow its data."""

from pathlib import Path

from gui.forms.spec_form import SpecForm
from gui.session import Session
from labctl.data.images import SAMPLE, labels_in
from labctl.data.named import data_name


def let_labels_follow(session: Session, form: SpecForm) -> None:
    """One's own data bring all their labels. Labels that were typed stay, if the data have them."""
    data, labels = form["data"], form["labels"]
    usual = offered = labels.text()

    def take(source: str, found: list[str]) -> None:
        nonlocal offered
        typed = [label.strip() for label in labels.text().split(",")]
        if source == data.get() and (labels.text() == offered or not set(typed) <= set(found)):
            labels.setText(offered := ",".join(found))

    def follow() -> None:
        nonlocal offered
        source = data.get()
        if source and not data_name(source) and Path(source) != SAMPLE:
            session.file_worker.submit(
                lambda: labels_in(Path(source)), lambda found: take(source, found)
            )
        elif labels.text() == offered:  # The sets that labctl knows by name share their labels.
            labels.setText(offered := usual)

    data.chosen.connect(follow)
