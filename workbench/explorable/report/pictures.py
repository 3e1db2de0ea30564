"""The pictures of a report: always beside the evidence, in whole pixels, under its window."""

import numpy as np

from explorable.display import blocks, shown
from explorable.evidence.decoded import colour_channels
from explorable.evidence.writing import encode_png
from explorable.report.model import Figure, Panel
from explorable_audit.arrays import Pixels
from explorable_audit.box import Box
from explorable_audit.evidence import Display
from explorable_audit.history import History, Variant
from explorable_audit.store import Store
from explorable_audit.wording import label, made_by

_LARGEST = 160
"""Evidence pixels a side. Of a larger place, the middle is shown."""


def panel(words: str, pixels: Pixels, side: int = 600, aspect: float = 1) -> Panel:
    """Enlarged in blocks beforehand, so that no viewer's smoothing can pass for detail."""
    pixels = blocks(pixels, max(1, side // max(pixels.shape[:2])))
    width = max(round(pixels.shape[1] * aspect), 1)
    return Panel(label=words, png=encode_png(pixels), width=width, height=len(pixels))


def window_of(display: Display) -> str:
    low, high = (display.slope * value + display.intercept for value in display.window)
    first, last = ("white", "black") if display.inverted else ("black", "white")
    return f"{low:g} ({first}) to {high:g} {display.unit}".strip() + f" ({last})"


def overview(store: Store) -> Panel:
    place = store.history.variant().step.frame
    evidence, frame = store.evidence(place), store.history.opened.evidence.frames[place]
    step = -(-max(evidence.box.shape) // 900)
    thinned = f", showing one pixel in {step}" if step > 1 else ", each pixel a block"
    pixels = shown(evidence.read()[::step, ::step], frame.display)
    return panel(f"The evidence{thinned}", pixels, aspect=frame.display.pixel_aspect)


def kernel_panel(store: Store) -> Panel:
    kernel = store.history.opened.camera.kernel[::-1, ::-1, None]
    low = min(kernel.min(), 0)
    return panel(
        "The assumed blur",
        ((kernel - low) / (np.ptp(kernel) if low else kernel.max()) * 255).astype(np.uint8),
        200,
    )


def rival_of(history: History, variant: Variant) -> Variant | None:
    """Another answer for the same place: other content or another alternative, else the parent."""
    step = variant.step
    others = [
        other
        for other in history.variants.values()
        if other.state.pixels != variant.state.pixels
        and other.step.frame == step.frame
        and 2 * (other.step.window & step.window).area > step.window.area
    ]
    peers = [other for other in others if other.step.request.tool == step.request.tool]
    if variant.misfit:
        peers = [other for other in peers if other.step.request != step.request]
    if peers:
        return min(peers, key=lambda v: (v.misfit.content if v.misfit else 0, v.step is not step))
    return history.variants[step.parent] if step.parent else next(reversed(others), None)


def comparison(store: Store, variant: Variant, *, with_rival: bool = True) -> Figure:
    """``variant`` where its step acted, between the evidence and a rival."""
    history, step = store.history, variant.step
    opened, evidence = history.opened, store.evidence(step.frame)
    frame, several = opened.evidence.frames[step.frame], len(opened.evidence.grounds) > 1
    box = _middle(step.window & evidence.box if (step.window & evidence.box).area else evidence.box)
    recorded = evidence.read(box)
    display = _showing(recorded, frame.display)
    scale, aspect = opened.camera.scale, display.pixel_aspect

    def picture(of: Variant, role: str) -> Panel:
        made = made_by(of.step) if of.step.parent else f"model {of.step.model.name}"
        misfit = f", misfit {of.misfit.content:.1f}" if of.misfit else ""
        pixels = store.array(of.state.pixels).read(box.finer(scale))
        return panel(f"{role} {of.id}: {made}{misfit}", shown(pixels, display), aspect=aspect)

    rival = rival_of(history, variant) if with_rival else None
    (x, y), (height, width) = opened.evidence.origin, box.shape
    return Figure(
        title=variant.title,
        panels=(
            panel(
                "Evidence, as recorded",
                blocks(shown(recorded, display), scale),
                aspect=aspect,
            ),
            picture(variant, "Hypothesis"),
            *([picture(rival, "Rival hypothesis")] if rival else []),
        ),
        caption=(
            *label(history, variant),
            *step.remarks,
            f"Shown: {width}x{height} evidence pixels from x={box.left + x}, y={box.top + y}"
            + f" of slice {frame.number}" * several
            + f", from {window_of(display)}" * (several or display != frame.display)
            + ".",
            *(f"Note: {note}" for note in variant.notes),
        ),
    )


def _showing(pixels: Pixels, display: Display) -> Display:
    """A place that lies mostly outside the file's window, as a lung does, gets its own."""
    colours, (low, high) = pixels[..., : colour_channels(pixels.shape[2])], sorted(display.window)
    if np.mean((colours < low) | (colours > high)) <= 0.5 or colours.min() == colours.max():
        return display
    own = sorted(map(float, (colours.min(), colours.max())), reverse=display.window[0] != low)
    return display.model_copy(update={"window": tuple(own)})


def _middle(box: Box) -> Box:
    rows, columns = (max(n - _LARGEST, 0) // 2 for n in box.shape)
    return Box(box.top + rows, box.left + columns, box.bottom - rows, box.right - columns)
