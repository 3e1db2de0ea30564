"""``explorable gui``."""

from pathlib import Path

import napari

from explorable_audit.store import Store
from explorable_napari import recent
from explorable_napari.sources import Source, is_session
from explorable_napari.window import Window

_LARGEST = 1600, 1000


def open_window(file: Path | None = None) -> Window:
    """A viewer with the panels laid out, on ``file``, or on a session that was cut short."""
    window = Window(napari.Viewer(title="explorable", show=False, show_welcome_screen=False))
    if file := file or recent.interrupted():
        window.desk.open(file)
    room = window.main.screen().availableGeometry()
    window.desk.viewer.show()
    window.main.resize(min(room.width(), _LARGEST[0]), min(room.height(), _LARGEST[1]))
    if room.width() <= _LARGEST[0]:
        window.main.move(room.topLeft())
        window.main.showMaximized()
    return window.lay_out()


def launch(file: Path | None = None) -> None:
    # A file that cannot be used is refused in the terminal, before a window opens.
    if file and is_session(file):
        Store(file).close()
    elif file:
        source = Source(file)
        source.first()
        source.close()
    window = open_window(file)
    napari.run()
    window.shut_down()
