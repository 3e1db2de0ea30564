"""Reports as HTML, PDF/A and JSON, all from one model. Making one never changes the session."""

from explorable.report.writing import write_bundle, write_report

__all__ = ["write_bundle", "write_report"]
