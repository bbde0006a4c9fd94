"""A plan as a picture: `drawing` says what is in it, and each other module writes that in one format."""

from collections.abc import Callable

from threadwork.service.diagrams import dot, mermaid, svg
from threadwork.service.diagrams.drawing import Drawing, draw

__all__ = ["FORMATS", "Drawing", "draw"]

FORMATS: dict[str, Callable[[Drawing], str]] = {"mermaid": mermaid.write, "dot": dot.write, "svg": svg.write}
