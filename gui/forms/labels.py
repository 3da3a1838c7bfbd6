"""A form's labels follow its data."""

import string
from collections.abc import Iterable
from pathlib import Path

from gui.forms.spec_form import SpecForm
from gui.session import Session
from labctl.data.images import SAMPLE, labels_in
from labctl.data.named import data_name


def let_labels_follow(session: Session, form: SpecForm) -> None:
    """One's own data bring all their labels. Labels that were typed stay, if the data have them."""
    data, labels = form["data"], form["labels"]
    usual = offered = labels.text()

    def take(source: str | None, found: Iterable[str], offer: str) -> None:
        nonlocal offered
        typed = {label.strip() for label in labels.text().split(",")}
        if source == data.get() and (labels.text() == offered or not typed <= set(found)):
            labels.setText(offered := offer)

    def follow() -> None:
        source = data.get()
        if source and not data_name(source) and Path(source) != SAMPLE:
            session.file_worker.submit(
                lambda: labels_in(Path(source)), lambda found: take(source, found, ",".join(found))
            )
        else:  # The sets that labctl knows by name are all labelled with the digits.
            take(source, string.digits, usual)

    data.chosen.connect(follow)
