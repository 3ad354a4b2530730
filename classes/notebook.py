"""Small tables for a notebook, in which users' text stays text."""

from collections.abc import Mapping
from html import escape

_LONGEST = 2_000


def facts_html(title: str, facts: Mapping[str, object]) -> str:
    """Return a table of labelled facts. MathJax leaves alone the `$` in a code element."""
    cell = 'style="text-align: left; vertical-align: top"'
    rows = "".join(
        f"<tr><th {cell}>{escape(label)}</th><td {cell}>{_text(fact)}</td></tr>"
        for label, fact in facts.items()
    )
    return f'<table><tr><th colspan="2" {cell}>{escape(title)}</th></tr>{rows}</table>'


def _text(fact: object) -> str:
    text = format(fact, "," if type(fact) is int else ",.6g" if isinstance(fact, float) else "")
    text = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
    return f'<code style="white-space: pre-wrap">{escape(text)}</code>'
