import sys

from explorable.cli import main

sys.exit(main())
