"""A figure for slides and court: the original and the caption are part of the picture."""

import imagecodecs

from explorable.report.pictures import comparison
from explorable.report.typesetting import typeset
from explorable_audit.arrays import Pixels
from explorable_audit.history import Variant
from explorable_audit.store import Store


def captioned_figure(store: Store, variant: Variant) -> Pixels:
    figure = comparison(store, variant, with_rival=False).model_dump()
    figure["caption"] = [line for line in figure["caption"] if not line.startswith("Note: ")]
    page = typeset("figure.typ", {"figure": figure, "head": store.history.head}, "png")
    pixels: Pixels = imagecodecs.png_decode(page)[..., :3]
    return pixels
