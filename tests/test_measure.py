"""Measurements, against lesions whose size and value are known."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from dicom_support import CURVE, image, lookup, write
from explorable import InputError, Session, replay, tools
from explorable.benchmark import lesion_ranges, lesion_trials
from explorable.benchmark.bench import Bench
from explorable.engine.outcome import finish
from explorable.verdicts.medical import Measure
from explorable.verdicts.medical.outlining import outline
from explorable.verdicts.medical.ranges import values_of
from lesion_support import as_slice, disc, recorded, tissue, write_ct
from support import assert_gives_back

AT = (30.3, 27.6)
CLEAN = tissue(0)


def open_on(truth, *arguments, **options):
    file = write_ct("ct.dcm", recorded(truth), *arguments)
    return Session.create(file, "case.xsr", model="none", **options)


def test_the_command_gives_a_range_and_a_variant_at_each_end(cli):
    open_on(CLEAN + 120 * disc(CLEAN, AT, 9)).close()
    result = cli("measure", "case.xsr", "--at", "30,28", "--json")
    low, value, high = (result["figures"][name] for name in ("low", "value", "high"))
    assert 8 < low < value < high < 10
    assert low < 9 < high
    assert result["inconclusive"] is None
    with Session.open("case.xsr") as case:
        for name, end in (("low", low), ("high", high)):
            variant = case.variant(result["variants"][name])
            assert_gives_back(case.pixels(variant), case)
            assert variant.step.request.parameters["diameter_mm"] == pytest.approx(end, abs=0.01)
    assert all(step.identical for step in replay("case.xsr").steps)


def test_area_and_mean_are_in_the_files_units_and_coordinates():
    spacing = (1.2, 3)
    lesion = disc(CLEAN, AT, 14, spacing)
    truth = CLEAN - 200 * lesion
    with open_on(truth, spacing, -2, crop="8,5,45,48") as case:
        area, mean = (
            case.test(Measure(at=(30, 28), quantity=quantity, diameter_mm=12)).finding.figures
            for quantity in ("area", "mean")
        )
    assert area["value"] == pytest.approx(math.pi * 49, rel=0.06)
    assert (area["x"], area["y"]) == pytest.approx(AT, abs=0.15)
    assert mean["value"] == pytest.approx(truth[lesion >= 0.5].mean(), abs=12)


def test_values_go_through_a_curved_look_up_table():
    truth = 1000 + CLEAN + 400 * disc(CLEAN, AT, 12)
    stored = (800 * np.log(recorded(truth) / 200)).round().astype("u2")
    file = write("a", image(stored, PixelSpacing=[2, 2], ModalityLUTSequence=lookup(CURVE)))
    with Session.create(file, "case.xsr", model="none") as case:
        finding = case.test(Measure(at=AT, diameter_mm=12)).finding.figures
        region = case.test(Measure(region=(26, 26, 4, 3)))
        right, wrong = (
            case.apply(tools.Insert(at=AT, diameter_mm=12, contrast=c), parent="v1").step.figures
            for c in (400, 250)
        )
        low, high = (
            CURVE[case.pixels(v)[104:116, 104:120]].mean() for v in region.variants.values()
        )
    assert finding["contrast"] == pytest.approx(400, rel=0.05)
    figures = region.finding.figures
    assert figures["value"] == pytest.approx(truth[104:116, 104:120].mean(), abs=3)
    assert (low, high) == pytest.approx((figures["low"], figures["high"]), abs=3)
    assert wrong["misfit without gain"] > 3 * right["misfit without gain"]


def test_a_finding_of_many_pixels():
    clean = tissue(1, side=110)
    with open_on(clean + 80 * disc(clean, (60, 55), 18, (0.5, 0.5)), (0.5, 0.5)) as case:
        figures = case.test(Measure(at=(62, 54), diameter_mm=20)).finding.figures
    assert 17 < figures["low"] < 18 < figures["high"] < 19


def test_a_phantoms_rod_is_measured_whatever_faint_ripples_it_holds():
    spacing, air = (0.5, 0.5), tissue(3, side=110) / 12
    rod = 1100 * disc(air, (60, 55), 18, spacing) + 8 * disc(air, (60, 55), 4, spacing)
    slice = replace(as_slice(recorded(air + ndimage.gaussian_filter(rod, 5))), spacing=spacing)
    found = finish(outline(slice, (30.3, 27.2), None, np.random.default_rng(0)))
    measured, _ = values_of("diameter", found)
    assert found.conclusive
    assert 17.3 < measured.low < 18 < measured.high < 18.7
    assert np.median(found.contrasts) == pytest.approx(1100, rel=0.03)


def test_nothing_is_not_given_a_size():
    with open_on(CLEAN) as case:
        result = case.test(Measure(at=AT))
    assert result.finding.inconclusive == "too little information"
    assert result.finding.figures["high"] > 4 * result.finding.figures["low"]
    assert not result.variants


def test_ranges_hold_the_truth_and_widen_as_a_lesion_fades():
    random, held, widths = np.random.default_rng(0), [], {}
    for seed, contrast in enumerate([60, 300] * 6):
        diameter = random.uniform(6, 9)
        values = recorded(tissue(seed) + contrast * disc(CLEAN, AT, diameter))
        measured, _ = values_of("diameter", finish(outline(as_slice(values), (60, 56), 7, random)))
        held.append(measured.low < diameter < measured.high)
        widths.setdefault(contrast, []).append(measured.high - measured.low)
    assert sum(held) >= 9
    assert np.median(widths[60]) > 2 * np.median(widths[300])


def test_a_regions_mean_and_the_variants_that_reach_its_ends():
    inside = np.s_[101:111, 122:131]
    with open_on(CLEAN) as case:
        result = case.test(Measure(region=(30.5, 25.25, 2.25, 2.5)))
        figures = result.finding.figures
        assert figures["low"] < CLEAN[inside].mean() < figures["high"] < figures["low"] + 8
        for name, variant in result.variants.items():
            pixels = case.pixels(variant)
            assert_gives_back(pixels, case)
            assert pixels[inside].mean() - 500 == pytest.approx(figures[name], abs=0.3)
    assert set(result.variants) == {"low", "high"}


@pytest.mark.parametrize(
    "wrong", [{}, {"at": AT, "region": "1,1,4,4"}, {"region": "1,1,4,4", "quantity": "diameter"}]
)
def test_it_is_about_one_finding_or_one_region(wrong):
    with pytest.raises(InputError, match="region"):
        Measure(**wrong)


def test_the_benchmark_runs_on_real_slices(data):
    rows = lesion_ranges.ranges(Bench(data, 1), {"ct_phantom": lesion_trials.SCORED["ct_phantom"]})
    assert {row["quantity"] for row in rows} == {"diameter", "area", "mean", "region's mean"}


def test_a_lesion_in_a_round_organ_is_not_passed_over_for_the_organ():
    organ = ndimage.gaussian_filter(disc(CLEAN, AT, 30), 3)
    with open_on(CLEAN + 900 * organ + 85 * disc(CLEAN, AT, 7)) as case:
        unsure = case.test(Measure(at=AT)).finding
        told = case.test(Measure(at=AT, diameter_mm=6)).finding
    assert unsure.figures["low"] < 7 < unsure.figures["high"]
    assert told.figures["value"] == pytest.approx(7, abs=1)
