"""Which model a session uses."""

import hashlib
from pathlib import Path

from explorable_audit.arrays import Blobs, put
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath, reading
from explorable_audit.records import ModelRecord, Opened
from explorable_models.catalogue import shipped

NONE = ModelRecord(
    name="none",
    card={
        "Purpose": "No learned part and no training data. The first variant is a bicubic "
        "enlargement, made consistent with the evidence. Edits change the unmeasured detail "
        "directly, with a preference for low total variation.",
        "Limits": "Edges are softer than a learned model's, and ring slightly.",
    },
)
_MAX_BYTES = 1 << 28


def default_model(opened: Opened, dtype_bits: int, channels: int) -> str:
    """The shipped model that suits the evidence, at the nearest scale that has one."""
    evidence, scale = opened.evidence, opened.camera.scale
    if channels < 3 and (evidence.modality or dtype_bits > 8):
        return "medical-x2" if scale == 2 else "medical-x4"
    if opened.tolerance:
        return "photo-x4-ca"
    return f"photo-x{scale if scale <= 4 else 8}"


def model_record(model: StrPath, blobs: Blobs) -> ModelRecord:
    """Describe a shipped model or a weight file, and put its weights into ``blobs``.

    A session holds its weights, so that it can be edited and replayed whatever ships later.
    """
    if model == NONE.name:
        return NONE
    entry = shipped().get(str(model))
    path = entry.path if entry else Path(model)
    if not entry and not (path.is_file() and path.stat().st_size < _MAX_BYTES):
        raise InputError(f"the model {model} is not a weight file, none, or {', '.join(shipped())}")
    with reading(path):
        data = path.read_bytes()
    if entry and hashlib.sha256(data).hexdigest() != entry.sha256:
        raise InputError(f"the weights of {model} are not the released ones; reinstall explorable")
    own = {"Purpose": "Weights supplied by the user. Their training data is not on record here."}
    return ModelRecord(
        name=path.stem, weights=put(blobs, data).hex(), card=entry.card if entry else own
    )
