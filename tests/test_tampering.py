"""Any change to a session is caught and located."""

import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explorable import InputError, Session, keygen, tools, verify
from explorable_audit.arrays import BLANK
from explorable_audit.records import Made, VariantRecord
from explorable_audit.store import Store
from explorable_audit.writer import Writer
from support import photograph, reduced, rewrite, save

RECORDS = 8


@pytest.fixture(scope="module")
def signed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signed")
    keygen(folder / "key")
    file = save(folder / "e.png", reduced(photograph("chelsea")[:96, :160]))
    with Session.create(file, folder / "case.xsr", model="none", examiner="Examiner") as case:
        case.apply(tools.Imprint(region=(2, 2, 12, 6), text="AB"))
        case.apply(tools.Magnitude(mask=np.eye(24, 40)))
        case.undo()
        case.export(folder / "out.png")
        case.note("a note")
        case.sign(folder / "key")
    return folder


def copy_of(signed):
    return shutil.copy(signed / "case.xsr", "copy.xsr")


def problems(path, **options):
    result = verify(path, **options)
    assert not result.ok
    return " ".join(result.problems)


@settings(max_examples=150)
@given(
    st.sampled_from(["log", "blobs", "digests", "sizes"]), st.integers(0, 10**9), st.integers(0, 7)
)
def test_one_altered_value_in_any_dataset(signed, name, place, bit):
    with h5py.File(copy_of(signed), "r+") as file:
        place %= len(file[name])
        line = file["log"][:place].tobytes().count(b"\n") + 1
        file[name][place] ^= 1 << bit
    found = problems("copy.xsr")
    expected = {"log": [f"record {line} "], "sizes": ["'sizes'"]}
    assert any(
        words in found for words in expected.get(name, ["of v", "the evidence", "of record"])
    )


@settings(max_examples=300)
@given(st.integers(0, 2200), st.integers(0, 7))
def test_an_altered_byte_of_the_hdf5_structure_is_caught_or_is_padding(signed, place, bit):
    data = bytearray((signed / "case.xsr").read_bytes())
    data[place] ^= 1 << bit
    Path("copy.xsr").write_bytes(data)
    try:
        result = verify("copy.xsr")
    except InputError:
        assert place < 48, "only the signature and declared size can make it another kind of file"
        return
    assert not result.ok or result == verify(signed / "case.xsr")


def test_an_altered_pixel_is_named_by_variant_and_place(signed, cli):
    with Store(copy_of(signed)) as store:
        tile = store.array(store.history.variant("v1").state.pixels).tile(1, 2).tobytes()
    data = Path("copy.xsr").read_bytes()
    Path("copy.xsr").write_bytes(data.replace(tile, bytes([tile[0] ^ 1]) + tile[1:]))
    said = cli("verify", "copy.xsr", status=1)
    assert "the pixels of v1" in said
    assert "x=128, y=64" in said
    assert "altered" in cli("export", "copy.xsr", "out.png", status=2)
    assert "cannot be signed" in cli("sign", "copy.xsr", "--key", signed / "key", status=2)


@given(
    st.sampled_from(["alter", "drop", "swap", "repeat"]), st.integers(0, RECORDS - 2), st.booleans()
)
def test_records_altered_dropped_reordered_or_added(signed, how, index, rehash):
    def change(records):
        match how:
            case "alter":
                records[index]["who"] = "Someone else"
            case "drop":
                del records[index]
            case "swap":
                records[index : index + 2] = records[index + 1], records[index]
            case "repeat":
                records.insert(index, dict(records[index]))

    rewrite(copy_of(signed), change, rehash=rehash)
    found = problems("copy.xsr")
    assert "record " in found if rehash else f"record {index + 1 + (how == 'repeat')} " in found


@pytest.mark.parametrize("kept", range(2, RECORDS))
def test_a_cut_tail(signed, kept):
    head = verify(signed / "case.xsr").head
    rewrite(copy_of(signed), lambda records: records.__delitem__(slice(kept, None)))
    assert "'head'" in problems("copy.xsr")
    rewrite("copy.xsr", lambda records: None, rehash=True)
    assert "tail was cut" in problems("copy.xsr", keys=[signed / "key.pub"])
    assert "tail was cut" in problems("copy.xsr", head=head)
    if kept < 4:
        assert "belong to no record" in problems("copy.xsr")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda f: f.attrs.modify("head", np.bytes_("0" * 64)), "'head'"),
        (lambda f: f.attrs.modify("version", 2), "'version'"),
        (lambda f: f.attrs.modify("format", np.bytes_("other")), "'format'"),
        (lambda f: f.attrs.create("format", "explorable-session"), "'format'"),
        (lambda f: f.attrs.pop("head"), "'head'"),
        (lambda f: f.attrs.create("extra", 1), "'extra'"),
        (lambda f: f["log"].attrs.create("extra", 1), "'extra'"),
        (lambda f: f.create_dataset("extra", data=[1]), "'extra'"),
        (lambda f: f.pop("sizes"), "'sizes'"),
    ],
)
def test_attributes_and_objects_changed(signed, change, named):
    with h5py.File(copy_of(signed), "r+") as file:
        change(file)
    assert named in problems("copy.xsr")


@pytest.mark.parametrize(
    ("place", "named"), [((20, 20), "NOT consistent"), ((90, 150), "recorded window")]
)
def test_the_checker_does_not_take_a_writers_word(signed, place, named):
    with Writer(copy_of(signed), "Forger") as writer:
        parent, blobs = writer.history.variant("v2"), {}
        image = writer.array(parent.state.pixels)
        pixels = image.read()
        pixels[place] ^= 128
        image.write(image.box, pixels)
        state = parent.state.model_copy(update={"pixels": image.seal(blobs)})
        forged = VariantRecord(id="v4", state=state, consistency=parent.consistency)
        step = dict(parent.step) | {"parent": "v2", "before": parent.state, "variants": (forged,)}
        writer.append(Made(**step), {}, blobs)
    assert named in problems("copy.xsr")


def _link(file):
    file["blobs"] = h5py.ExternalLink("other.h5", "blobs")


def _virtual(file):
    layout = h5py.VirtualLayout((4,), "u1")
    layout[:] = h5py.VirtualSource("other.h5", "blobs", (4,))
    file.create_virtual_dataset("blobs", layout)


HOSTILE = {
    "is a link": _link,
    "virtual": _virtual,
    "external": lambda f: f.create_dataset("blobs", (4,), "u1", external=[("other.raw", 0, 4)]),
    "chunked": lambda f: f.create_dataset(
        "blobs", (2**60,), "u1", chunks=(1024,), compression="gzip"
    ),
    "declares more": lambda f: f.create_dataset("blobs", (2**50,), "u1"),
    "oversized": None,
}


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize("cause", HOSTILE)
def test_files_that_reach_outside_or_declare_too_much_are_refused_under_a_memory_cap(signed, cause):
    path = copy_of(signed)
    if HOSTILE[cause]:
        with h5py.File(path, "r+") as file:
            del file["blobs"]
            HOSTILE[cause](file)
    else:
        from explorable_audit.arrays import put

        with Writer(path, "Forger") as writer:
            blobs = {}
            root = put(blobs, b'{"dtype":"|u1","shape":[131072,131072,3]}\n' + BLANK * 2048).hex()
            writer.append(writer.history.records[-2].event, {}, blobs)
        rewrite(
            path, lambda r: r[0]["event"]["evidence"]["frames"][0].update(pixels=root), rehash=True
        )
    script = (
        "import resource, runpy, explorable_audit.bundle;"
        "resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29));"
        "runpy.run_module('explorable_audit', run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, path], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (1, "")
    assert cause in done.stdout


def test_the_original_and_exports_are_checked_against_the_session(signed):
    result = verify(signed / "case.xsr", files=[signed / "e.png", signed / "out.png"])
    assert result.ok
    assert "original evidence" in result.confirmed[0]
    assert "exported v2" in result.confirmed[1]
    Path("changed.png").write_bytes((signed / "out.png").read_bytes() + b"\0")
    assert "changed.png" in problems(signed / "case.xsr", files=["changed.png"])
