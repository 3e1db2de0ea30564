"""A recipe applied to many files, with a session for each."""

import csv
import os
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from explorable.cluster import run_all
from explorable.evidence import dicom
from explorable.recipe import Recipe
from explorable.report import write_report
from explorable.session import Session
from explorable.tools import Tool
from explorable_audit.errors import InputError
from explorable_audit.files import StrPath, sha256_of, writing
from explorable_audit.store import Store
from explorable_audit.wording import misfits, visible

SUMMARY = "summary.csv"
MAX_FILES = 100_000
_LITTER = re.compile(r"\..*|thumbs\.db|desktop\.ini|dicomdir", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    """One file's line in the summary."""

    file: str
    status: str
    """``done``, ``not consistent`` or ``failed``."""
    session: str = ""
    consistency: str = ""
    misfit: str = ""
    answers: str = ""
    error: str = ""
    sha256: str = ""
    head: str = ""


@dataclass(frozen=True)
class _Job:
    path: Path
    label: str
    """What the summary calls it. Among DICOM files, a name often names the patient."""
    stem: str
    withheld: bool
    sha256: str = ""
    """Of the file, if naming it took that already."""


def batch(
    recipe: Recipe | StrPath,
    source: StrPath,
    output: StrPath,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    examiner: str | None = None,
    device: str = "cpu",
    progress: Callable[[float], object] | None = None,
) -> list[Row]:
    """Apply ``recipe`` to each file under ``source``, and write sessions and a summary to ``output``.

    The same call resumes: finished files are kept, and failed ones are tried again.

    Parameters
    ----------
    scheduler
        The address of a Dask scheduler whose workers see both folders under the same paths. By
        default ``workers`` local processes do the work, at most one for each core.
    """
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.read(recipe)
    output = Path(output).resolve()
    jobs = _as_before(list(_jobs(Path(source).resolve(), output)), output)
    with _claimed(output, recipe) as stack:
        scratch = Path(stack.enter_context(_scratch(output)))
        rows = {job: _row(job, output) for job in jobs if (output / f"{job.stem}.xsr").exists()}
        work = partial(_work, recipe=recipe, scratch=scratch, examiner=examiner, device=device)
        try:
            for job, made in run_all(work, [j for j in jobs if j not in rows], scheduler, workers):
                if isinstance(made, Path) and (clash := _clash(made, output)):
                    made = InputError(f"{clash} is there without its session; move it away")
                if isinstance(made, Path):
                    # The session comes last: where it stands, the file is finished.
                    for file in sorted(made.iterdir(), key=lambda f: f.suffix == ".xsr"):
                        file.replace(output / file.name)
                    rows[job] = _row(job, output)
                else:
                    cause = str(made).replace(str(job.path), job.label) or type(made).__name__
                    rows[job] = Row(job.label, "failed", error=cause)
                if progress:
                    progress(len(rows) / len(jobs))
        finally:
            table = [rows[job] for job in jobs if job in rows]
            _write_summary(output / SUMMARY, table)
    return table


def _jobs(source: Path, output: Path) -> Iterator[_Job]:
    if not source.is_dir():
        raise InputError(f"{source} is not a folder")
    if source.is_relative_to(output):
        raise InputError("the output folder must not be the evidence's folder, or hold it")
    files = []
    for path in source.rglob("*"):
        litter = any(_LITTER.fullmatch(part) for part in path.relative_to(source).parts)
        if path.is_file() and not litter and not path.is_relative_to(output):
            files.append(path)
        if len(files) > MAX_FILES:
            raise InputError(
                f"{source} holds over {MAX_FILES:,} files; take its folders one by one"
            )
    if not files:
        raise InputError(f"{source} holds no files")
    medical, taken = any(map(_is_dicom, files)), Counter[str]()
    slices = {
        each.file: f"series-{series.key}-slice-{number:04d}"
        for series in (dicom.list_series(source).series if medical else ())
        for number, each in enumerate(series.slices)
        if not each.frame
    }
    files.sort(key=lambda path: (slices.get(path, ""), path))
    for number, path in enumerate(files, 1):
        label = visible(path.relative_to(source).as_posix())
        if path in slices:
            label = slices[path]
        elif medical:
            label = f"file-{sha256_of(path)[:16]}" if os.access(path, os.R_OK) else f"file {number}"
        stem = re.sub(r"[^\w .-]", "_", label)[-120:]
        # Some file systems ignore case.
        taken[stem.casefold()] += 1
        count = taken[stem.casefold()]
        yield _Job(path, label, stem if count == 1 else f"{stem}~{count}", medical)


def _as_before(jobs: list[_Job], output: Path) -> list[_Job]:
    """A slice that is added shifts the others' numbers, and those that are done keep their names."""
    if not jobs[0].withheld or not (sessions := list(output.glob("*.xsr"))):
        return jobs
    done = defaultdict(list)
    for session in sorted(sessions, reverse=True):
        with suppress(InputError), Store(session) as store:
            done[store.history.opened.evidence.sha256].append(session.stem)
    taken, renamed = {stem for stems in done.values() for stem in stems}, []
    for job in jobs:
        digest = sha256_of(job.path) if os.access(job.path, os.R_OK) else ""
        fresh = f"{job.stem}-{digest[:8]}" if job.stem in taken else job.stem
        stem = done[digest].pop() if done[digest] else fresh
        renamed.append(replace(job, label=stem, stem=stem, sha256=digest))
    return renamed


def _is_dicom(path: Path) -> bool:
    return os.access(path, os.R_OK) and dicom.is_dicom(path)


def _claimed(output: Path, recipe: Recipe) -> ExitStack:
    """Keep two runs, or two recipes, out of one folder."""
    mark = output / ".recipe"
    output.mkdir(exist_ok=True)
    if not mark.exists() and any(not f.name.startswith(".") for f in output.iterdir()):
        raise InputError(f"{output} holds other files; give the batch a new folder")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(output / ".lock", blocking=False))
        except Timeout:
            raise InputError(f"another batch is running in {output}") from None
        if any(output.glob("*.xsr")) and mark.read_text() != recipe.digest:
            raise InputError(f"{output} holds the results of another recipe; choose a new folder")
        mark.write_text(recipe.digest)
        return stack.pop_all()


def _clash(made: Path, output: Path) -> str | None:
    return next((file.name for file in made.iterdir() if (output / file.name).exists()), None)


def _scratch(output: Path) -> tempfile.TemporaryDirectory[str]:
    for stale in output.glob(".work-*"):
        shutil.rmtree(stale, ignore_errors=True)
    return tempfile.TemporaryDirectory(prefix=".work-", dir=output, ignore_cleanup_errors=True)


def _work(job: _Job, recipe: Recipe, scratch: Path, examiner: str | None, device: str) -> Path:
    """Do one file in a folder of its own, which a worker's death leaves to no one."""
    if not scratch.is_dir():
        raise InputError("the worker cannot see the output folder; it needs a shared file system")
    folder = Path(tempfile.mkdtemp(dir=scratch))
    session = folder / f"{job.stem}.xsr"
    options = {k: v for k, v in recipe if k not in ("steps", "select", "export", "report")}
    options["alias"] = job.label if job.withheld else None
    with Session.create(job.path, session, examiner=examiner, device=device, **options) as case:
        firsts = case.variants
        for first in firsts:
            # Names are a session's, so in a file of several slices each carries its slice's number.
            place = case.history.opened.evidence.frames[first.step.frame].number
            suffix = f"-{place}" if len(firsts) > 1 else ""
            _follow(case, recipe, first.id, suffix)
            if recipe.export:
                case.export(folder / f"{job.stem}{suffix}.variant.{recipe.export}")
    if recipe.report:
        write_report(session, folder / f"{job.stem}.report.{recipe.report}")
    return folder


def _follow(case: Session, recipe: Recipe, first: str, suffix: str) -> None:
    known = {"first": first}
    if suffix:
        case.select(first)
    for step in recipe.steps:
        action, parent = step.action, known.get(step.parent or "", step.parent)
        if not isinstance(action, Tool):
            case.test(action, parent=parent, seed=step.seed)
            continue
        if (source := getattr(action, "variant", None)) in known:
            action = action.model_copy(update={"variant": known[source]})
        made = case.apply(
            action, parent=parent, name=step.name and step.name + suffix, seed=step.seed
        )
        known |= {
            n: v.id for n, v in zip(action.names(step.name), made.step.variants, strict=True) if n
        }
    if recipe.select:
        case.select(known.get(recipe.select, recipe.select))


def _row(job: _Job, output: Path) -> Row:
    session = output / f"{job.stem}.xsr"
    try:
        with Store(session) as store:
            history = store.history
        if history.opened.evidence.sha256 != (job.sha256 or sha256_of(job.path)):
            raise InputError(
                f"{session.name} was made from other bytes; move its files away to redo it"
            )
    except InputError as error:
        return Row(job.label, "failed", error=str(error).replace(str(job.path), job.label))
    evidence = history.opened.evidence
    variants = history.series(history.variant())
    worst = max(variants, key=lambda variant: variant.consistency.differing)
    return Row(
        file=job.label,
        status="done" if worst.consistency.holds else "not consistent",
        session=session.name,
        consistency=str(worst.consistency),
        misfit="; ".join(line for variant in variants for line in misfits(history, variant)),
        answers=" ".join(result.finding.answer for result in history.results.values()),
        sha256=evidence.sha256,
        head=history.head,
    )


def _write_summary(path: Path, rows: list[Row]) -> None:
    def as_text(cell: str) -> str:
        """A spreadsheet would take these for a formula, a number or a date."""
        return f"'{cell}" if re.match(r"\s*[=+\-@]|[\d\s.,:/eE-]+$", cell) else cell

    with (
        writing(path, replace=True) as partial_file,
        partial_file.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        table = csv.writer(file)
        table.writerow(column.name for column in fields(Row))
        table.writerows([as_text(visible(cell)) for cell in asdict(row).values()] for row in rows)
