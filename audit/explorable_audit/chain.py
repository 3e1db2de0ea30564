"""The log as bytes: a line for each record, holding its SHA-256, a space and its JSON."""

import hashlib
from collections.abc import Iterator

from pydantic import ValidationError

from explorable_audit.errors import DamagedError, first_fault
from explorable_audit.records import Record


def encode(record: Record) -> tuple[str, bytes]:
    """The record's digest and its line."""
    body = record.model_dump_json().encode()
    digest = hashlib.sha256(body).hexdigest()
    return digest, digest.encode() + b" " + body + b"\n"


def decode(log: bytes) -> Iterator[tuple[str, Record]]:
    """Each record with its digest. Raises `DamagedError` at the first broken link."""
    *lines, rest = log.split(b"\n")
    previous = None
    for number, line in enumerate(lines, 1):
        claimed, _, body = line.partition(b" ")
        digest = hashlib.sha256(body).hexdigest()
        if claimed != digest.encode():
            raise DamagedError(f"record {number} was altered: it does not match its hash")
        try:
            record = Record.model_validate_json(body)
        except ValidationError as error:
            raise DamagedError(f"record {number} is malformed: {first_fault(error)}") from None
        if (record.number, record.previous) != (number, previous):
            raise DamagedError(
                f"record {number} does not follow the one before it: "
                "a record was altered, removed, inserted or moved"
            )
        yield digest, record
        previous = digest
    if rest or not lines:
        raise DamagedError(f"record {len(lines) + 1} was altered or cut short")
