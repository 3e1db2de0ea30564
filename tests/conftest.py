import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from explorable import Session
from explorable.cli import main
from support import photograph, reduced, save

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Windows on one screen would take the keyboard from each other."""
    for item in items:
        if item.path.name.startswith("test_plugin"):
            item.add_marker(pytest.mark.xdist_group("screen"))


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    """The folder of public test data."""
    if not os.environ.get("EXPLORABLE_DATA"):
        pytest.skip("EXPLORABLE_DATA is not set")
    return Path(os.environ["EXPLORABLE_DATA"])


@pytest.fixture
def evidence():
    """A 56x48 colour photograph, in evidence.png."""
    return save("evidence.png", reduced(photograph("chelsea")[40:232, 100:324]))


@pytest.fixture
def case(evidence):
    with Session.create(evidence, "case.xsr", model="none", examiner="Examiner") as session:
        yield session


@pytest.fixture
def cli(capsys):
    """Runs a command and checks its status. Gives its JSON, its text, or its one line of error."""

    def run(*arguments, status=0):
        capsys.readouterr()
        returned = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert returned == status, out + err
        if status == 2:
            assert err.startswith("error: ")
            assert err.count("\n") == 1
            return err
        return json.loads(out) if "--json" in arguments else out

    return run
