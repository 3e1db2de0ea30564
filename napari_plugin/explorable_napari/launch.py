"""``explorable gui``."""

from pathlib import Path

import napari

from explorable import read_evidence
from explorable_audit.store import Store
from explorable_napari.workbench import Workbench


def dock(viewer: napari.Viewer, file: Path | None = None) -> Workbench:
    """Add the workbench. A session opens at once; an image waits for its case details."""
    workbench = Workbench(viewer)
    viewer.window.add_dock_widget(
        workbench, name="explorable", area="right", add_vertical_stretch=False
    )
    if file:
        workbench.case.file.value = file
        if file.suffix.lower() == ".xsr":
            workbench.open(file)
    return workbench


def launch(file: Path | None = None) -> None:
    # A file that cannot be used is refused in the terminal, before a window opens.
    if file and file.suffix.lower() == ".xsr":
        Store(file).close()
    elif file:
        read_evidence(file)
    workbench = dock(napari.Viewer(title="explorable"), file)
    napari.run()
    workbench.shut_down()
