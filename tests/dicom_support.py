"""Small DICOM files, made with pydicom alone."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.data import get_testdata_file
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

TILTED = [1, 0, 0, 0, 0.939692621, -0.342020143]
OBLIQUE = [0.8, 0.6, 0, -0.36, 0.48, 0.8]
CURVE = (200 * np.exp(np.arange(4096) / 800)).round()


def sample(name):
    return Path(get_testdata_file(name, download=False))


def texture(seed=0, shape=(12, 16), dtype="i2", low=-200, high=1200):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def item(**attributes):
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def lookup(entries, first=0, unit="US"):
    """A Modality LUT Sequence."""
    table = item(ModalityLUTType=unit)
    table.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 2**16, first, 16])
    table.add_new("LUTData", "OW", np.asarray(entries, "<u2").tobytes())
    return [table]


def image(pixels=None, *, colour=False, **attributes):
    """A CT slice, but for ``attributes``, of which None removes one. Frames come first."""
    pixels = texture() if pixels is None else pixels
    *frames, rows, columns = pixels.shape[:-1] if colour else pixels.shape
    bits = attributes.get("BitsStored", 8 * pixels.itemsize)
    values = {
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": uid.generate_uid(entropy_srcs=[pixels.tobytes().hex(), str(attributes)]),
        "StudyInstanceUID": "1.2.3.1",
        "SeriesInstanceUID": "1.2.3.2",
        "FrameOfReferenceUID": "1.2.3.3",
        "PatientID": "P1",
        "SeriesNumber": 2,
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "ImagePositionPatient": [-101.5, 33.25, 7],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [0.7, 0.5],
        "SliceThickness": 2,
        "RescaleSlope": None if colour else 1,
        "RescaleIntercept": None if colour else -1024,
        "NumberOfFrames": frames[0] if frames else None,
        "Rows": rows,
        "Columns": columns,
        "SamplesPerPixel": 3 if colour else 1,
        "PlanarConfiguration": 0 if colour else None,
        "PhotometricInterpretation": "RGB" if colour else "MONOCHROME2",
        "BitsAllocated": 8 * pixels.itemsize,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": pixels.tobytes(),
    } | attributes
    dataset = item(**{name: value for name, value in values.items() if value is not None})
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def write(name, dataset):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(name, enforce_file_format=True)
    return Path(name)


def write_compressed(name, dataset, syntax, frames):
    """pydicom will not write a transfer syntax that is newer than itself, so it is patched in."""
    dataset.PixelData = encapsulate([bytes(frame) for frame in frames])
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    stand_in = "1.2.840.10008.1.2.4.201"
    dataset.file_meta.TransferSyntaxUID = stand_in
    data = write(name, dataset).read_bytes()
    Path(name).write_bytes(
        data.replace(stand_in.encode() + b"\0", syntax.encode().ljust(24, b"\0"))
    )
    assert pydicom.dcmread(name).file_meta.TransferSyntaxUID == syntax
    return Path(name)


def write_series(folder, count=4, step=(0, 0, 2.5), **attributes):
    """Slice n is ``texture(n)``. Neither names nor instance numbers follow the slices' order."""
    for number, shuffled in enumerate(np.random.default_rng(3).permutation(count)):
        position = np.add(np.multiply(step, number), [-101.5, 33.25, -4]).round(6).tolist()
        own = {"ImagePositionPatient": position, "InstanceNumber": int(shuffled)}
        write(Path(folder, f"IM{shuffled}"), image(texture(number), **own | attributes))
    return Path(folder)


def enhanced(depths, slopes):
    """An enhanced CT whose frame n is ``texture(n)``."""
    per_frame = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[10, 20, depth])],
            PixelValueTransformationSequence=[
                item(RescaleSlope=slope, RescaleIntercept=-slope, RescaleType="HU")
            ],
        )
        for depth, slope in zip(depths, slopes, strict=True)
    ]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=[0.7, 0.5], SliceThickness=1)],
    )
    moved = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "RescaleSlope")
    return image(
        np.stack([texture(number) for number in range(len(depths))]),
        SOPClassUID=uid.EnhancedCTImageStorage,
        PerFrameFunctionalGroupsSequence=per_frame,
        SharedFunctionalGroupsSequence=[shared],
        RescaleIntercept=None,
        **dict.fromkeys(moved),
    )
