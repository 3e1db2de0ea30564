"""The versions that every record names."""

import platform

import numpy as np
import PIL

from explorable import __version__

SOFTWARE = {
    "explorable": __version__,
    "python": platform.python_version(),
    "numpy": np.__version__,
    "pillow": PIL.__version__,
    "platform": f"{platform.system()} {platform.machine()}",
}
