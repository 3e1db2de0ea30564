import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from explorable import InputError, Session, tools, verify

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")
KILLS = Path(__file__).parents[1] / "benchmarks" / "kills.py"


@posix_only
def test_kills_at_random_points_lose_no_committed_step():
    done = subprocess.run([sys.executable, KILLS, "40"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "40 kills" in done.stdout


@posix_only
def test_a_second_writer_is_told_who_holds_it_and_a_dead_one_lets_go(case, cli):
    case.close()
    script = (
        "import explorable; case = explorable.Session.open('case.xsr', who='Night shift');"
        "case.note('committed'); print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        assert f"Night shift (process {writer.pid}" in cli("note", "case.xsr", "mine", status=2)
        assert "case.xsr.steps" in cli("verify", "case.xsr")
        writer.kill()
    assert cli("save", "case.xsr", "--json")["folded"] == 1
    assert "committed" in cli("info", "case.xsr", "--log")
    assert not Path("case.xsr.steps").exists()


@posix_only
@pytest.mark.parametrize("room", [500, 3000, 60_000])
def test_a_full_disk_gives_a_sentence_and_leaves_the_session_intact(case, room):
    import resource

    case.note("before")
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write"):
            case.apply(tools.Magnitude(amount=4))
        with pytest.raises(InputError, match="cannot write"):
            case.export("out.tif")
        with pytest.raises(InputError, match="Every step is safe"):
            case.close()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    with Session.open("case.xsr") as again:
        assert [record.event.kind for record in again.history.records] == [
            "opened",
            "made",
            "noted",
        ]
    assert verify("case.xsr").ok
    assert sorted(path.name for path in Path().iterdir()) == ["case.xsr", "evidence.png"]


@pytest.mark.parametrize(
    "after", ["explorable_audit.container.write", "explorable_audit.history.History.add"]
)
def test_an_interrupt_inside_a_commit_leaves_a_valid_session(case, monkeypatch, after):
    import pkgutil

    original = pkgutil.resolve_name(after)

    def interrupted(*arguments):
        monkeypatch.setattr(after, original)
        original(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(after, interrupted)
    with pytest.raises(KeyboardInterrupt):
        case.apply(tools.Magnitude(amount=4))
    case.note("and on")
    assert len(case.variants) == (2 if after.endswith("add") else 1)
    case.close()
    assert verify("case.xsr").ok
