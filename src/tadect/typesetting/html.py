"""The templates of HTML pages, in which every value stays text."""

from importlib.resources.abc import Traversable

from jinja2 import Environment, StrictUndefined, Template

from tadect.typesetting.characters import printable


def html_template(file: Traversable) -> Template:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if isinstance(value, str) else value,
    )
    return environment.from_string(file.read_text("utf-8"))
