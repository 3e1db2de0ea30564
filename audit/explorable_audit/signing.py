"""Ed25519 signatures over the chain's head."""

import hashlib
import json
import os
from datetime import datetime
from pathlib import Path
from typing import Literal

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from explorable_audit.errors import InputError
from explorable_audit.files import StrPath, reading, require_new, writing
from explorable_audit.records import Record, Signed

Role = Literal["examiner", "reviewer"]


class PassphraseNeeded(InputError):
    """The private key is encrypted."""


def keygen(path: StrPath, passphrase: str | None = None) -> Path:
    """Write a private key that only its owner can read, and return the public key's path."""
    private, public = Path(path), Path(f"{path}.pub")
    require_new(public)
    key = Ed25519PrivateKey.generate()
    lock = pem.BestAvailableEncryption(passphrase.encode()) if passphrase else pem.NoEncryption()
    with (
        writing(private) as partial,
        open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file,
    ):
        file.write(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, lock))
    with writing(public) as partial:
        layout = pem.PublicFormat.SubjectPublicKeyInfo
        partial.write_bytes(key.public_key().public_bytes(pem.Encoding.PEM, layout))
    return public


def read_private_key(path: StrPath, passphrase: str | None = None) -> Ed25519PrivateKey:
    with reading(Path(path)):
        data = Path(path).read_bytes()
    encrypted = b"ENCRYPTED PRIVATE KEY" in data
    if encrypted and not passphrase:
        raise PassphraseNeeded(f"{path} needs its passphrase")
    try:
        key = pem.load_pem_private_key(
            data, passphrase.encode() if encrypted and passphrase else None
        )
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        cause = (
            "has another passphrase" if encrypted else "is not an Ed25519 private key in PEM form"
        )
        raise InputError(f"{path} {cause}")
    return key


def read_public_key(path: StrPath) -> str:
    """The key in ``path``, as a record spells it."""
    with reading(Path(path)):
        data = Path(path).read_bytes()
    try:
        key = pem.load_pem_public_key(data)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(f"{path} is not an Ed25519 public key in PEM form; give the .pub file")
    return key.public_bytes_raw().hex()


def fingerprint(public_key: str) -> str:
    """A form of the key that is short enough to compare by telephone."""
    digest = hashlib.sha256(bytes.fromhex(public_key)).hexdigest()
    return " ".join(digest[start : start + 4] for start in range(0, 32, 4))


def sign(
    key: Ed25519PrivateKey,
    role: Role,
    head: str,
    who: str,
    time: datetime,
    software: dict[str, str],
) -> Signed:
    signature = key.sign(_statement(head, role, who, time, software))
    public = key.public_key().public_bytes_raw()
    return Signed(role=role, public_key=public.hex(), signature=signature.hex())


def is_valid(record: Record, signed: Signed) -> bool:
    statement = _statement(
        record.previous or "", signed.role, record.who, record.time, record.software
    )
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(signed.public_key))
        key.verify(bytes.fromhex(signed.signature), statement)
    except (InvalidSignature, ValueError):
        return False
    return True


def _statement(head: str, role: Role, who: str, time: datetime, software: dict[str, str]) -> bytes:
    """The head, and every field of the signing record itself."""
    fields = ["explorable-signature-1", head, role, f"{time:%Y-%m-%dT%H:%M:%S.%fZ}", who, software]
    return json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()
