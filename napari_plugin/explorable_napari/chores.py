"""The tasks that need no session, and the list of all tasks."""

import io
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from pydantic import Field, SecretStr

import explorable
from explorable import InputError
from explorable.engine.outcome import Progress
from explorable_audit import signing
from explorable_audit.files import writing
from explorable_models.descriptor import Descriptor, Domain, Objective, Size
from explorable_napari import tasks
from explorable_napari.controller import Controller
from explorable_napari.tasks import Done, Reporter, Task, revealed, to_write


def _folder() -> Any:
    return Field(json_schema_extra={"browsing": "folder"})


class Chore(Task):
    needs = "nothing"

    def as_printed(self, command: Callable[..., int], written: Path | None = None) -> Done:
        """What a command prints, given the evidence and the other fields as its options."""
        options = dict(self)
        with redirect_stdout(io.StringIO()) as printed:
            status = command(options.pop("evidence"), **options)
        verdict, *details = printed.getvalue().splitlines()
        return Done(verdict, tuple(details), None if status == 0 else False, written)


class Check(Chore):
    """Say whether an enlargement made by any program agrees with its original."""

    title, purpose, verb = "Check another program's enlargement", "Check", "Check"

    enlargement: Path
    """The enhanced image, uncropped."""
    evidence: Path
    """The original."""
    camera: str | None = None
    """The camera to assume, such as bicubic or gaussian:0.5. By default each common one is tried."""
    tolerance: int = Field(0, ge=0)
    """Grey levels by which it may miss."""
    output: Path | None = Field(None, json_schema_extra={"browsing": "save"})
    """A map of where it disagrees: a picture in .png, or numbers in .tif."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        result = explorable.check(
            self.enlargement, self.evidence, kernel=self.camera, tolerance=self.tolerance
        )
        if self.output:
            result.write_map(self.output)
        verdict, *details = result.lines()
        return Done(verdict, tuple(details), result.consistent, self.output)


class Keygen(Chore):
    """Make a private key to sign with, and a public key to hand out."""

    title, purpose, verb = "Make a signing key", "Set up", "Make the key"

    key: Path = to_write("")
    """A new file for the private key. The public one is written beside it, ending in .pub."""
    passphrase: SecretStr | None = None
    """Encrypts the private key."""
    again: SecretStr | None = None
    """The same passphrase."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        if self.passphrase != self.again:
            raise InputError("the passphrases differ")
        public = signing.keygen(self.key, revealed(self.passphrase))
        mark = signing.fingerprint(signing.read_public_key(public))
        advice = f"Keep {self.key.name} to yourself, and hand out {public.name}"
        return Done(advice, (f"Fingerprint: {mark}",), written=public)


class Typeface(Chore):
    """Learn the glyphs and layout of one kind of plate from labelled photographs."""

    title, purpose, verb = "Learn a typeface", "Set up", "Learn"

    labels: Path
    """A CSV table with the columns file, x, y, width, height and text. The box is the plate's."""
    output: Path = to_write("")
    """The file to make. Choose it as the typeface of a text test."""
    pattern: str | None = None
    """Such as AAA-9999. Texts that do not fit it are left out. By default all are used."""
    only_region: str | None = None
    """Use only the rows that have this in a column named region."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        from explorable.verdicts.patterns.labels import learn_typeface

        with writing(self.output) as partial:
            learned, skipped = learn_typeface(
                self.labels,
                pattern=self.pattern,
                region=self.only_region,
                progress=lambda fraction: progress(Progress(fraction)),
            )
            partial.write_bytes(learned.serialised())
        lines = [f"Skipped {line}" for line in skipped]
        if learned.unseen:
            lines.append(f"Fonts stand in for {', '.join(learned.unseen)}, which have no exemplar.")
        verdict = f"Wrote {self.output.name}, learned from {learned.photographs} photographs."
        return Done(verdict, tuple(lines), written=self.output)


class Camera(Chore):
    """Estimate an image's blur, noise and compression, and save its kernel for other sessions."""

    title, purpose, verb = "Estimate a camera", "Look at evidence", "Estimate"

    evidence: Path
    """An image, a clip or DICOM. It is only read."""
    kernel: str = "estimate"
    """Or a camera to try, such as gaussian:0.5."""
    scale: int = Field(4, ge=2, le=8)
    """The enlargement that the kernel is for."""
    frame: int | None = None
    """Which frame, page or slice, from 0."""
    series: str | None = None
    """Which series of a DICOM folder."""
    crop: str | None = None
    """X,Y,W,H to look at. A moving or near object has a blur of its own."""
    tolerance: int = Field(0, ge=0)
    """Grey levels by which variants may miss the evidence."""
    save: Path | None = Field(None, json_schema_extra={"browsing": "save"})
    """A new .npy, .csv, .txt or .png file. Choose it as the camera of a session at this scale."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        from explorable.cli.camera import camera

        return self.as_printed(camera, self.save)


class Frames(Chore):
    """List the frames of a clip, with time, picture type, repeats and damage."""

    title, purpose, verb = "List a clip's frames", "Look at evidence", "List"

    evidence: Path
    """A clip, or a picture file with several pages. It is only read."""
    frames: str | None = None
    """List only these, as in 10-20."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        from explorable.cli.frames import frames

        return self.as_printed(frames)


class Series(Chore):
    """List the series in a DICOM folder. Nothing in the list is stored."""

    title, purpose, verb = "List a folder's series", "Look at evidence", "List"

    evidence: Path = _folder()
    """A DICOM folder. Only headers are read."""
    identify: bool = False
    """Also show each series' patient, date and description, and the names of damaged files."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        from explorable.cli.series import series

        return self.as_printed(series)


class Batch(Chore):
    """Repeat a session's steps and tests on each file of a folder. Run it again to resume."""

    title, purpose, verb = "Run a batch", "Many files", "Run the batch"

    source: Path = _folder()
    """A folder of evidence, with its subfolders. It is only read."""
    output: Path = _folder()
    """An empty or new folder for the sessions and summary.csv."""
    recipe: Path | None = None
    """A TOML file or a session. By default the session that is open."""
    examiner: str | None = None
    """Goes into every record. By default the login name."""
    workers: int | None = Field(None, ge=1)
    """How many local processes. By default one for each core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers see both folders. By default the work is local."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        from explorable import batching

        rows = batching.batch(
            self.recipe or controller.session.store.path,
            self.source,
            self.output,
            scheduler=self.scheduler,
            workers=self.workers,
            examiner=self.examiner,
            device=controller.device,
            progress=lambda fraction: progress(Progress(fraction)),
        )
        counts = Counter(row.status for row in rows)
        return Done(
            ", ".join(f"{count} {status}" for status, count in counts.items()),
            tuple(f"{r.file}: {r.error or r.consistency}" for r in rows if r.status != "done"),
            set(counts) == {"done"},
            self.output / batching.SUMMARY,
        )


class Train(Chore):
    """Train a model on your own images or DICOM slices. This takes hours; run it again to resume."""

    title, purpose, verb = "Train a model", "Many files", "Train"

    folder: Path = _folder()
    """Sharp images like those that the model is for."""
    output: Path = to_write("Weights (*.safetensors)")
    """The weight file to make. Choose it as the model of a session."""
    scale: int = Field(4, ge=2, le=8)
    """How many times finer its variants are."""
    domain: Domain = "photo"
    """What kind of image it is for."""
    objective: Objective = "pd"
    """Fidelity to perception, diverse styles, or compressed input."""
    size: Size = "light"
    """light is the shipped size; paper needs a GPU."""
    start: str | None = None
    """A shipped model or weight file to start from."""
    fidelity_steps: int = Field(2000, ge=1)
    """Steps that learn the most faithful image."""
    control_steps: int = Field(500, ge=0)
    """Steps that learn z and the style map. Without them, most tools have little effect."""
    batch: int = Field(8, ge=1)
    """Patches in each step."""
    vgg: Path | None = None
    """VGG16's safetensors file. By default timm/vgg16.tv_in1k is downloaded."""
    device: str = "cpu"
    """cpu, or a GPU such as cuda or mps."""

    def run(self, controller: Controller, progress: Reporter) -> Done:
        from explorable.training import train
        from explorable_models.training.recipe import Recipe

        skipped = train(
            [self.folder],
            self.output,
            Descriptor(
                scale=self.scale, size=self.size, domain=self.domain, objective=self.objective
            ),
            Recipe(self.fidelity_steps, self.control_steps, self.batch),
            start=self.start,
            vgg=self.vgg,
            device=self.device,
            progress=lambda update: progress(Progress(update.step / update.steps)),
        )
        lines = tuple(f"Skipped {line}" for line in skipped)
        return Done(f"Wrote {self.output.name}", lines, written=self.output)


TASKS: dict[str, type[Task]] = {
    task.name(): task
    for task in (
        *(tasks.Export, tasks.Report, tasks.Sign, tasks.Bundle, tasks.Verify, tasks.Replay),
        *(Check, Camera, Frames, Series, Keygen, Typeface, Batch, Train),
    )
}
