import sys

from explorable.cli import run

sys.exit(run())
