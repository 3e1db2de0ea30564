import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from explorable import keygen, verify
from support import rewrite


def test_signing_countersigning_and_what_came_after(case, cli):
    case.close()
    assert "not signed" in cli("verify", "case.xsr")
    for name in ("examiner", "reviewer", "stranger"):
        cli("keygen", name)
    cli("sign", "case.xsr", "--key", "examiner", "--examiner", "First")
    cli("sign", "case.xsr", "--key", "reviewer", "--role", "reviewer", "--examiner", "Second")
    cli("note", "case.xsr", "afterthought")
    assert "Anyone can make a key" in cli("verify", "case.xsr")
    cli("sign", "case.xsr", "--key", "stranger")
    said = cli("verify", "case.xsr", "--key", "examiner.pub", "--key", "reviewer.pub")
    assert "Records 1 to 3 are signed by First as examiner" in said
    assert "Records 1 to 4 are signed by Second as reviewer" in said
    assert "Added after the last signature that you can check: record 5, note: afterthought" in said
    assert "give the .pub file" in cli("verify", "case.xsr", "--key", "examiner", status=2)
    assert "already exists" in cli("keygen", "examiner", status=2)


@pytest.mark.parametrize(
    "field", [{"who": "Another"}, {"time": "2020-01-01T00:00:00Z"}, {"software": {}}]
)
def test_a_signature_covers_its_own_name_and_time(case, field):
    keygen("key")
    case.sign("key")
    case.close()
    rewrite("case.xsr", lambda records: records[-1].update(field), rehash=True)
    assert verify("case.xsr").problems == ("the signature in record 3 is not valid",)


def test_a_private_key_is_owner_only_can_be_locked_and_stays_out_of_the_session(
    case, cli, monkeypatch
):
    from explorable_audit.signing import read_private_key

    case.close()
    monkeypatch.setenv("EXPLORABLE_PASSPHRASE", "correct horse")
    cli("keygen", "key", "--passphrase")
    if os.name == "posix":
        assert Path("key").stat().st_mode & 0o777 == 0o600
    cli("sign", "case.xsr", "--key", "key")
    secret = read_private_key("key", "correct horse").private_bytes_raw()
    assert not any(
        form in Path("case.xsr").read_bytes() for form in (secret, secret.hex().encode())
    )
    monkeypatch.setenv("EXPLORABLE_PASSPHRASE", "wrong")
    assert "another passphrase" in cli("sign", "case.xsr", "--key", "key", status=2)
    monkeypatch.delenv("EXPLORABLE_PASSPHRASE")
    assert "passphrase is needed" in cli("sign", "case.xsr", "--key", "key", status=2)


def test_a_bundle_verifies_without_torch_or_the_engine(case, cli):
    keygen("key")
    case.export("out.png")
    case.sign("key")
    assert "is open" in cli("bundle", "case.xsr", "b.zip", status=2)
    case.close()
    members = cli("bundle", "case.xsr", "b.zip", "--json")["members"]
    assert members == [
        "session.xsr",
        "report.html",
        "report.pdf",
        "report.json",
        "exports/record-3-v1.png",
        "SHA256SUMS",
    ]
    script = (
        "import sys, runpy; sys.modules.update(dict.fromkeys(['torch', 'napari', 'scipy', 'explorable']));"
        "runpy.run_module('explorable_audit', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, "b.zip", "--key", "key.pub", "--file", "evidence.png"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "record-3-v1.png is the file of record 3" in done.stdout
    keygen("other")
    assert "other.pub" in cli("bundle", "case.xsr", "c.zip", "--key", "other.pub", status=2)
    shutil.unpack_archive("b.zip", "unpacked")
    assert verify(shutil.make_archive("again", "zip", "unpacked")).ok
    assert "neither" in cli("bundle", "case.xsr", "c.zip", "--include", "key", status=2)

    with zipfile.ZipFile("b.zip") as source, zipfile.ZipFile("changed.zip", "w") as target:
        for name in set(members) - {"report.json"}:
            target.writestr(name, source.read(name) + b" " * (name == "report.pdf"))
    said = cli("verify", "changed.zip", status=1)
    assert "report.pdf was altered" in said
    assert "report.json is missing" in said
