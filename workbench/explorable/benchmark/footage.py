from collections.abc import Callable

from explorable.benchmark.bench import Bench, Table

SUITES: dict[str, Callable[[Bench], Table]] = {}
