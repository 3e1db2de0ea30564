"""The manual's examples run, and its generated page is current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from explorable import Recipe, verify
from explorable.samples import write_samples

ROOT = Path(__file__).parents[1]


PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]


def examples(page, *languages):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```({'|'.join(languages)})\n(.*?)```", text, re.DOTALL)


def run(page, cli, names):
    for language, text in examples(page, "sh", "python"):
        if language == "python":
            exec(text, names)
        for line in text.replace("\\\n", " ").splitlines() if language == "sh" else ():
            if line.startswith("explorable ") and not re.match(r"\w+ (gui|benchmark)\b", line):
                cli(*shlex.split(line, comments=True)[1:])


@pytest.fixture(autouse=True)
def _samples(_work_in_a_scratch_folder):
    write_samples(Path())


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if examples(p, "sh") and not p.endswith(("benchmarks.md", "tools.md"))],
)
def test_examples_run_and_leave_sound_sessions(cli, page):
    run(page, cli, {})
    sessions = list(Path().rglob("*.xsr"))
    assert sessions
    assert all(verify(session).ok for session in sessions)


def test_a_second_verifier_follows_from_the_format_page(cli):
    cli("new", "plate.png", "case.xsr")
    run("docs/format.md", cli, names := {})
    assert 0 < names["error"].max() < 0.5


def test_the_example_of_a_new_tool_works(cli, case):
    run("docs/development.md", cli, names := {})
    assert case.apply(names["Neutral"]()).consistency.holds


def test_the_example_of_a_recipe_is_read():
    ((_, text),) = examples("docs/batch.md", "toml")
    Path("recipe.toml").write_text(text)
    assert [step.action.name() for step in Recipe.read("recipe.toml").steps] == ["smooth", "lesion"]


def test_the_tools_page_follows_the_declarations():
    page = runpy.run_path(str(ROOT / "docs/scripts/gallery.py"))["page"]()
    assert page == (ROOT / "docs/tools.md").read_text(encoding="utf-8")


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("docs/tutorials/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
