"""Until case_page.py imports from page_template.py."""

from speaker_age.report.page_template import template

__all__ = ["template"]
