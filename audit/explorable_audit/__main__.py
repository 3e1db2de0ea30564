"""``python -m explorable_audit``: the checker alone, for a machine without torch or napari."""

import argparse
import sys

from explorable_audit.bundle import verify_any
from explorable_audit.errors import InputError
from explorable_audit.wording import visible


def main() -> int:
    parser = argparse.ArgumentParser("python -m explorable_audit", description="Verify a session.")
    parser.add_argument("session", help="a session (.xsr) or a bundle (.zip)")
    parser.add_argument("--key", action="append", default=[], help="a key that must have signed")
    parser.add_argument("--file", action="append", default=[], help="the original, or an export")
    parser.add_argument("--head", help="a chain head that must be in the log")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options = parser.parse_args()
    try:
        result = verify_any(
            options.session, keys=options.key, files=options.file, head=options.head
        )
    except InputError as error:
        print(f"error: {visible(str(error), one_line=True)}", file=sys.stderr)
        return 2
    lines = (visible(line, one_line=True) for line in result.lines())
    print(result.model_dump_json() if options.json else "\n".join(lines))
    return 0 if result.ok else 1


if __name__ == "__main__":
    sys.exit(main())
