"""What the public API takes from the audit package."""

from explorable_audit.bundle import verify_any as verify
from explorable_audit.errors import DamagedError, InputError
from explorable_audit.signing import keygen

__all__ = ["DamagedError", "InputError", "keygen", "verify"]
