"""Every feature through Python and the command line, and how the cost grows with the input.

python benchmarks/interfaces.py [features] [sizes] [growth]

The inputs are mosaics of scikit-image's photographs, on which nothing was tuned.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import pydicom
import skimage.data
from PIL import Image

import explorable
from explorable import Session, samples, tools, verdicts
from explorable.benchmark import markdown
from explorable.footage.encoding import write_clip

PLATE = ",".join(map(str, samples.PLATE_BOX))
RECIPE = '[[step]]\ntool = "smooth"\nregion = "8,8,25,25"'


def mosaic(width, height):
    names = ("astronaut", "coffee", "chelsea", "rocket")
    parts, random = (
        [getattr(skimage.data, n)()[:300, :450] for n in names],
        np.random.default_rng(0),
    )
    rows, columns = range(0, height, 300), range(0, width, 450)
    tiles = [
        [[np.roll(parts[random.integers(4)], random.integers(450), 1)] for _ in columns]
        for _ in rows
    ]
    return np.block(tiles)[:height, :width]


def photograph(name, width, height):
    pixels = mosaic(width, height)
    pixels[:22, :32] = samples.plate_evidence()
    Image.fromarray(pixels).save(name, quality=92)


def radiograph(name, width, height):
    """Twelve bits with noise, and the black background of a mammogram."""
    dataset = pydicom.dcmread(samples.ct_slice())
    pixels = np.random.default_rng(0).normal(12.0 * mosaic(width, height)[..., 1] + 400, 15)
    pixels[:, width * 2 // 3 :] = 0
    dataset.update({"Rows": height, "Columns": width, "BitsStored": 12, "HighBit": 11})
    dataset.PixelRepresentation, dataset.PixelData = 0, pixels.astype("u2").tobytes()
    del dataset.PixelPaddingValue
    dataset.save_as(name)


def series(folder, count, side):
    Path(folder).mkdir()
    radiograph("slice.dcm", side, side)
    dataset = pydicom.dcmread("slice.dcm")
    pixels = dataset.pixel_array
    for number in range(count):
        dataset.PixelData = np.roll(pixels, 3 * number + 1, 0).tobytes()
        dataset.ImagePositionPatient = [0, 0, number]
        dataset.SOPInstanceUID = pydicom.uid.generate_uid()
        dataset.save_as(f"{folder}/{number}.dcm")


def clip(name, count, width, height):
    scene, random = mosaic(width + 40, height + 40), np.random.default_rng(0)

    def frame(x, y):
        moved = Image.fromarray(scene).transform(
            (width, height), Image.AFFINE, (1, 0, x, 0, 1, y), Image.BICUBIC
        )
        return random.normal(moved, 3).clip(0, 255).astype("u1")

    write_clip(
        name, (frame(*random.uniform(18, 22, 2)) for _ in range(count)), options={"preset": "fast"}
    )


def command(line):
    """Seconds, and the peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "explorable", *line.split()], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"explorable {line} failed")
    return round(time.perf_counter() - start, 2), round(usage.ru_maxrss / 1e6, 1)


def call(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return round(time.perf_counter() - start, 2)


def within(name, work):
    def opened():
        with Session.open(name) as case:
            work(case)

    return opened


def _features():
    """Each as a command and as a call. Both leave the same files, in folders of their own."""
    lesion = {"at": (40, 40), "diameter_mm": 4, "contrast": 200}
    return {
        "`new`, a photograph": (
            "new ../p.jpg p.xsr",
            lambda: Session.create("../p.jpg", "p.xsr").close(),
        ),
        "`new`, a DICOM slice": (
            "new ../d.dcm d.xsr",
            lambda: Session.create("../d.dcm", "d.xsr").close(),
        ),
        "`new`, 12 frames, a crop of 96x64": (
            "new ../v.mp4 v.xsr --frames 0-11 --crop 16,16,96,64",
            lambda: Session.create("../v.mp4", "v.xsr", frames="0-11", crop="16,16,96,64").close(),
        ),
        "`new --kernel estimate`, a crop of 256x256": (
            "new ../p.jpg e.xsr --kernel estimate --scale 2 --crop 0,0,256,256 --tolerance 8",
            lambda: Session.create(
                "../p.jpg", "e.xsr", kernel="estimate", scale=2, crop="0,0,256,256", tolerance=8
            ).close(),
        ),
        "`info`": ("info p.xsr", lambda: Session.open("p.xsr", read_only=True).close()),
        "`apply`, 25x25": (
            "apply p.xsr variance --region 40,30,25,25",
            within("p.xsr", lambda case: case.apply(tools.Variance(region="40,30,25,25"))),
        ),
        "`undo`": ("undo p.xsr", within("p.xsr", Session.undo)),
        "`test text`": (
            f"test p.xsr text --box {PLATE} --pattern AAA9999",
            within("p.xsr", lambda case: case.test(verdicts.Text(box=PLATE, pattern="AAA9999"))),
        ),
        "`test image`": (
            "test p.xsr image --box 40,30,20,20 --candidate ../logo.png",
            within(
                "p.xsr",
                lambda case: case.test(
                    verdicts.Image(box="40,30,20,20", candidates=["../logo.png"])
                ),
            ),
        ),
        "`test lesion`": (
            "test d.xsr lesion --at 40,40 --diameter-mm 4 --contrast 200",
            within("d.xsr", lambda case: case.test(verdicts.Lesion(**lesion))),
        ),
        "`measure`": (
            "measure d.xsr --region 40,40,8,8",
            within("d.xsr", lambda case: case.test(verdicts.Measure(region="40,40,8,8"))),
        ),
        "`export`, PNG": ("export p.xsr o.png", within("p.xsr", lambda case: case.export("o.png"))),
        "`export`, DICOM": (
            "export d.xsr o.dcm",
            within("d.xsr", lambda case: case.export("o.dcm")),
        ),
        "`export --map unmeasured`": (
            "export p.xsr m.png --map unmeasured",
            within("p.xsr", lambda case: case.export("m.png", what="unmeasured")),
        ),
        "`verify`": ("verify p.xsr", lambda: explorable.verify("p.xsr")),
        "`check`": ("check o.png ../p.jpg", lambda: explorable.check("o.png", "../p.jpg")),
        "`sign`": ("sign p.xsr --key ../k", within("p.xsr", lambda case: case.sign("../k"))),
        "`report`, PDF": ("report p.xsr r.pdf", lambda: explorable.write_report("p.xsr", "r.pdf")),
        "`bundle`": ("bundle p.xsr b.zip", lambda: explorable.write_bundle("p.xsr", "b.zip")),
        "`replay`": ("replay p.xsr", lambda: explorable.replay("p.xsr")),
    }


def features():
    """A call is timed in a process that has made it before; a command pays for its imports."""
    rows = {"`--help`": {"command, 128x128": command("--help")[0]}}
    explorable.keygen("k")
    Image.fromarray(skimage.data.logo()).save("logo.png")
    for width, height in ((128, 128), (1920, 1080)):
        photograph("p.jpg", width, height)
        radiograph("d.dcm", width, height)
        clip("v.mp4", 12, width, height)
        for way in ("warming",) * (width == 128) + ("Python", "command"):
            with tempfile.TemporaryDirectory(dir=".") as folder, chdir(folder):
                for name, (line, function) in _features().items():
                    seconds = command(line)[0] if way == "command" else call(function)
                    if way != "warming":
                        rows.setdefault(name, {})[f"{way}, {width}x{height}"] = seconds
    columns = sorted(rows["`info`"], key=lambda column: (len(column.split()[1]), column))
    return [{"seconds": name} | {c: row.get(c, "") for c in columns} for name, row in rows.items()]


def sizes():
    rows = []
    for title, make, name, size in (
        ("a 1080p frame", photograph, "in.jpg", (1920, 1080)),
        ("a 12-megapixel photograph", photograph, "in.jpg", (4000, 3000)),
        ("a 4000x5000 radiograph", radiograph, "in.dcm", (4000, 5000)),
    ):
        make(name, *size)
        row = {"evidence, at x4": title}
        for line in (
            f"new {name} c.xsr",
            "apply c.xsr variance --region 40,30,25,25",
            "export c.xsr o.tif",
            "verify c.xsr",
        ):
            row[f"`{line.split()[0]}`"] = "{} s, {} GB".format(*command(line))
        rows.append(row)
        for file in ("c.xsr", "o.tif"):
            Path(file).unlink()
    return rows


def growth():
    def pixels(times):
        photograph("in.jpg", *[round(400 * times**0.5)] * 2)
        return call(lambda: Session.create("in.jpg", "out/c.xsr").close())

    def frames(times):
        clip("in.mp4", 8 * times, 320, 240)
        options = {"frames": f"0-{8 * times - 1}", "crop": "16,16,96,64"}
        return call(lambda: Session.create("in.mp4", "out/c.xsr", **options).close())

    def slices(times):
        series("out/in", 8 * times, 128)
        return call(
            lambda: Session.create("out/in", "out/c.xsr", frames=f"0-{8 * times - 1}").close()
        )

    def steps(times):
        photograph("in.jpg", 256, 256)
        Session.create("in.jpg", "out/c.xsr").close()
        places = np.random.default_rng(0).integers(0, 230, (15 * times, 2)).tolist()
        edits = [tools.Magnitude(region=(x, y, 25, 25)) for x, y in places]
        return call(within("out/c.xsr", lambda case: [case.apply(edit) for edit in edits]))

    def files(times):
        series("out/in", 8 * times, 128)
        Path("r.toml").write_text(RECIPE)
        return command("batch r.toml out/in out/done")[0]

    rows = []
    for title, work in {
        "pixels, from 400x400": pixels,
        "frames, from 8": frames,
        "slices, from 8": slices,
        "steps, from 15": steps,
        "files in a batch, from 8": files,
    }.items():
        seconds = []
        for times in (1, 1, 10):
            Path("out").mkdir()
            seconds.append(work(times))
            shutil.rmtree("out")
        _, few, many = seconds
        rows.append(
            {
                "ten times the": title,
                "before (s)": few,
                "after (s)": many,
                "ratio": round(many / few, 1),
            }
        )
    return rows


if __name__ == "__main__":
    for name in sys.argv[1:] or ("features", "sizes", "growth"):
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            table = {"features": features, "sizes": sizes, "growth": growth}[name]()
        print(markdown(table), end="\n\n", flush=True)
