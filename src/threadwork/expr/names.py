"""What a format tells the expression compiler about the names that can be read, and how it refuses."""

from collections.abc import Iterable
from typing import Protocol

from threadwork.errors import InvalidError
from threadwork.plan.types import Type
from threadwork.plan.values import Path


class ExpressionError(InvalidError):
    """An expression, template or query that cannot be compiled."""

    def __init__(
        self, problem: str, message: str, offset: int = 0, more: "Iterable[ExpressionError]" = ()
    ) -> None:
        super().__init__(message)
        self.problem = problem
        """The diagnostic's code: `invalid_expression`, `unknown_reference`, `type_mismatch` or `limit`."""
        self.offset = offset
        """In characters, into the text that was given."""
        self.more = tuple(more)
        """Further errors in the same text."""


class Names(Protocol):
    """The names that one expression can read, and their types.

    An object whose `fields` is None holds anything. One with a field named `*` allows any other field,
    of that field's type.
    """

    @property
    def bare_steps(self) -> bool:
        """Whether `fetch-data.users` means `steps["fetch-data"].output.users`. Roots win over ids."""

    def root(self, name: str) -> Type | None:
        """The type of a root other than `steps`, such as `input`; None if it cannot be read here."""

    def step(self, id: str, /) -> Type:
        """The type of a step's output. Raises `ExpressionError` if it is unknown or cannot be read here."""

    def has_step(self, id: str, /) -> bool:
        """Whether a step with this id exists at all."""

    def is_foreign(self, path: Path, /) -> bool:
        """Whether it may lead into the result of a skill or a child, whose type is not always known."""

    def suggestions(self) -> Iterable[str]:
        """The names that can be read here, for "did you mean"."""
