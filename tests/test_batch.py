"""Recipes, and batches on Dask."""

import csv
import os
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
import pytest
from distributed import Client, LocalCluster
from pydicom.data import get_testdata_file

from explorable import InputError, Recipe, Session, batch, tools, verify
from explorable.samples import write_ct_series
from support import load, photograph, reduced, save

RECIPE = """\
scale = 2
model = "none"
export = "png"

[[step]]
tool = "imprint"
text = "AB"
region = "4,4,16,10"
name = "tried"

[[step]]
tool = "magnitude"
region = [2, 2, 12, 12]
from = "first"
"""


@pytest.fixture(scope="module")
def scheduler():
    """A scheduler with one worker, on loopback."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        yield cluster.scheduler_address


def folder_of(count):
    Path("in").mkdir()
    Path("recipe.toml").write_text(RECIPE)
    for n in range(count):
        save(f"in/{n}.png", reduced(photograph("chelsea")[8 * n :][:96, 100:212]))


def summary():
    with Path("out/summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def test_a_local_batch_goes_on_past_a_bad_file_and_resumes(cli):
    folder_of(2)
    Path("in/Thumbs.db").write_bytes(b"litter")
    Path("in/=SUM(A1).png").write_bytes(b"\x89PNG cut short")
    printed = cli("batch", "recipe.toml", "in", "out", "--workers", 1, "--json", status=1)
    assert printed["counts"] == {"done": 2, "failed": 1}
    rows = summary()
    assert "cut short" in rows["'=SUM(A1).png"]["error"]
    assert verify("out/0.png.xsr", files=["in/0.png", "out/0.png.variant.png"]).ok
    with Session.create("in/1.png", "own.xsr", scale=2, model="none") as own:
        own.apply(tools.Imprint(text="AB", region=(4, 4, 16, 10)))
        own.apply(tools.Magnitude(region=(2, 2, 12, 12)), parent="v1")
        assert np.abs(own.pixels().astype(int) - load("out/1.png.variant.png")).mean() < 0.2
    Path("in/=SUM(A1).png").unlink()
    cli("batch", "recipe.toml", "in", "out")
    assert summary() == {name: rows[name] for name in ("0.png", "1.png")}


def test_a_batch_mixes_no_results(scheduler):
    folder_of(1)
    batch("recipe.toml", "in", "out", scheduler=scheduler)
    Path("other.toml").write_text("scale = 3")
    with pytest.raises(InputError, match="another recipe"):
        batch("other.toml", "in", "out", scheduler=scheduler)
    with pytest.raises(InputError, match="holds other files"):
        batch("recipe.toml", "out", "in", scheduler=scheduler)
    save("in/0.png", photograph("camera")[:24, :24])
    (row,) = batch("recipe.toml", "in", "out", scheduler=scheduler)
    assert "other bytes" in row.error


def test_a_session_serves_as_a_recipe(scheduler):
    folder_of(1)
    with Session.create("in/0.png", "model.xsr", scale=2, model="none", crop="2,2,24,20") as model:
        model.apply(tools.Brightness())
        model.undo()
        model.apply(tools.Alternatives(count=2, region=(4, 4, 12, 12)))
        model.apply(tools.Adopt(variant="v3", region=(4, 4, 6, 12)))
        model.apply(tools.Alternatives(count=2, region=(10, 10, 8, 8)))
        model.select("v6")
        wanted = model.pixels()
    batch("model.xsr", "in", "out", scheduler=scheduler)
    with Session.open("out/0.png.xsr", read_only=True) as case:
        assert "brightness" not in {variant.step.request.tool for variant in case.variants}
        assert np.array_equal(case.pixels(), wanted)


def test_a_series_leaves_no_file_name_behind(scheduler):
    Path("in/Jane Roe").mkdir(parents=True)
    dataset = pydicom.dcmread(get_testdata_file("CT_small.dcm"))
    dataset.save_as("in/Jane Roe/Jane Roe 1")
    Path("in/Jane Roe/Jane Roe 2").write_bytes(Path("in/Jane Roe/Jane Roe 1").read_bytes()[:9000])
    Path("in/Jane Roe/Jane Roe.txt").write_text("A letter")
    save("in/Jane Roe.png", photograph("camera")[:24, :24])
    rows = batch(Recipe(scale=2, model="none", report="json"), "in", "out", scheduler=scheduler)
    assert sorted(row.status for row in rows) == ["done", "done", "failed", "failed"]
    for file in Path("out").iterdir():
        assert b"Jane Roe" not in file.name.encode() + file.read_bytes()


def test_a_series_resumes_after_a_slice_is_added_and_overwrites_nothing(scheduler):
    write_ct_series(Path("in"))
    Path("in/0.dcm").rename("later.dcm")
    run = partial(
        batch, Recipe(scale=2, model="none", export="tif"), "in", "out", scheduler=scheduler
    )
    before = run()
    Path("later.dcm").rename("in/0.dcm")
    added, *others = run()
    assert (added.status, others) == ("done", before)
    Path("out", before[1].session).unlink()
    Path("in/0.dcm").unlink()
    assert "without its session" in run()[1].error


def test_a_cluster_finishes_when_a_worker_is_killed():
    folder_of(6)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with (
        LocalCluster(n_workers=0, processes=False, **options) as cluster,
        Client(cluster) as client,
    ):
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        command += ["--nthreads", "1", "--host", "127.0.0.1", "--no-dashboard"]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        workers = [subprocess.Popen(command, env=environment) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            rows = batch(
                "recipe.toml", "in", "out", scheduler=address, progress=lambda _: workers[0].kill()
            )
        finally:
            for worker in workers:
                worker.terminate()
                worker.wait()
    assert workers[0].returncode == -signal.SIGKILL
    assert [row.status for row in rows] == ["done"] * 6
    assert all(verify(f"out/{row.session}", files=[f"in/{row.file}"]).ok for row in rows)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace('"imprint"', "' Imprint'").rstrip().encode(),
        lambda text: text.replace('"png"', '".PNG"').encode(),
    ],
)
def test_a_recipe_reads_alike_as_editors_save_it(saved):
    Path("clean.toml").write_text(RECIPE)
    Path("saved.toml").write_bytes(saved(RECIPE))
    assert Recipe.read("saved.toml").digest == Recipe.read("clean.toml").digest


def test_a_recipe_finds_its_files_beside_it(evidence):
    Path("recipes").mkdir()
    shutil.copy(evidence, "recipes/mask.png")
    Path("recipes/r.toml").write_text('[[step]]\ntool = "smooth"\nmask = "mask.png"')
    assert Recipe.read("recipes/r.toml").steps[0].action == tools.Smooth(mask=evidence)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("scale = 2.5", "scale"),
        ("sacle = 2", "sacle"),
        ("# to be written", "it is empty"),
        ("kernel = \u201cbox\u201d", "line 1.*straight quotes"),
        ('[step]\ntool = "smooth"', r"\[\[step\]\]"),
        ('[[step]]\ntool = "sharpen"', "step 1: there is no tool 'sharpen'"),
        (
            '[[step]]\ntool = "smooth"\n[[step]]\ntool = "smooth"\nregion = "1,2"',
            "step 2.*four numbers",
        ),
    ],
)
def test_a_faulty_recipe_is_refused_with_its_cause(text, cause):
    Path("r.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        Recipe.read("r.toml")
