"""The manual's examples run, and its generated page is current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from explorable.demo import plate_evidence
from support import save

ROOT = Path(__file__).parents[1]


def examples(page, language):
    found = re.findall(
        rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL
    )
    assert found
    return "\n".join(found)


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_commands_run_and_a_second_verifier_follows_from_the_format_page(cli, page):
    save("plate.png", plate_evidence())
    for line in examples(page, "sh").splitlines():
        if line.startswith("explorable ") and " gui " not in line:
            cli(*shlex.split(line, comments=True)[1:])
    names = {}
    exec(examples("docs/format.md", "python"), names)
    assert 0 < names["error"].max() < 0.5


def test_python_examples_run():
    save("plate.png", plate_evidence())
    names = {}
    exec(examples("docs/guide.md", "python") + examples("docs/development.md", "python"), names)
    with names["explorable"].Session.open("python.xsr") as case:
        assert case.apply(names["Neutral"]()).consistency.holds


def test_the_tools_page_follows_the_declarations():
    page = runpy.run_path(str(ROOT / "docs/scripts/gallery.py"))["page"]()
    assert page == (ROOT / "docs/tools.md").read_text(encoding="utf-8")


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
