"""Inserting and removing lesions."""

import numpy as np
import pytest
import torch

from explorable import InputError, Session, tools
from explorable.tools.shapes import draw, stretch
from lesion_support import disc, recorded, tissue, write_ct

AT = (30.3, 27.6)
CLEAN = tissue(0)
LESION = 300 * disc(CLEAN, AT, 7)
NEAR = np.s_[96:126, 106:136]


def open_on(truth, name):
    return Session.create(write_ct("ct.dcm", recorded(truth)), name, model="none")


@pytest.mark.parametrize(
    ("shape", "share"), [("disc", 1), ("sphere", 2 / 3), ("gaussian", 1 / np.log(2))]
)
def test_a_shape_has_its_volume_and_its_direction(shape, share):
    x = torch.arange(-15, 15, 0.25)
    outline = torch.tensor([[1, -2, 6, *stretch(2, 30), 0.3]])
    lesion = draw(outline, x, x[:, None], 0.25, shape)[0].numpy()
    assert lesion.sum() / 16 == pytest.approx(share * np.pi * 9, rel=0.01)
    places = np.stack(np.meshgrid(x.numpy(), x.numpy())).reshape(2, -1)
    assert np.average(places, 1, lesion.ravel()) == pytest.approx([1, -2], abs=0.01)
    variances, axes = np.linalg.eigh(np.cov(places, aweights=lesion.ravel()))
    assert (variances[1] / variances[0]) ** 0.5 == pytest.approx(2, rel=0.03)
    assert np.degrees(np.arctan(axes[1, 1] / axes[0, 1])) == pytest.approx(30, abs=1)


def test_inserting_the_true_lesion_brings_the_variant_nearer_the_truth():
    with open_on(CLEAN + LESION, "case.xsr") as case:
        case.apply(tools.Insert(at=AT, diameter_mm=7, contrast=300))
        before, after = (
            (case.pixels(variant)[..., 0] - 500 - CLEAN - LESION)[NEAR].std()
            for variant in ("v1", "v2")
        )
    assert after < 0.5 * before


def test_the_misfits_tell_what_is_there_from_what_is_not():
    insert, remove = (
        tools.Insert(at=AT, diameter_mm=7, contrast=300),
        tools.Remove(at=AT, diameter_mm=7),
    )
    for name, truth, right, wrong in (
        ("with.xsr", CLEAN + LESION, insert, remove),
        ("without.xsr", CLEAN, remove, insert),
    ):
        with open_on(truth, name) as case:
            good, bad = (case.apply(tool, parent="v1").step.figures for tool in (right, wrong))
        assert bad["misfit without gain"] > 5 * good["misfit without gain"]


def test_removal_takes_out_what_the_evidence_did_not_measure():
    with open_on(CLEAN, "case.xsr") as case:
        case.apply(tools.Insert(at=AT, diameter_mm=2, contrast=300))
        case.apply(tools.Remove(at=AT, diameter_mm=4))
        first, inserted, removed = (case.pixels(v)[108:113, 119:124] for v in case.variants)
        with pytest.raises(InputError, match="no surroundings"):
            case.apply(tools.Remove(at=AT, diameter_mm=300))
    assert (inserted - first).max() > 100
    assert np.abs(removed - first).max() < 15
