"""Results in words, tables, plots and pages."""


def render_page(template: str, **values: object) -> str:
    """One of this folder's HTML templates, with all text escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined  # stages that write no page don't wait for it

    loader = PackageLoader(__name__, ".")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return pages.get_template(template).render(values)
