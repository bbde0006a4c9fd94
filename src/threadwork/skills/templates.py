"""Templates in a skill's settings. They read the step's arguments by name, and `secrets.NAME`."""

from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote

from threadwork.expr.compiler import compile_template
from threadwork.expr.escapes import as_url
from threadwork.expr.evaluation import EvaluationError, evaluate
from threadwork.expr.names import ExpressionError
from threadwork.net.urls import is_past_the_host, path_flaw
from threadwork.plan.types import ANY, Type
from threadwork.plan.values import Path
from threadwork.skills.base import PermanentError, SettingError


class SettingTemplate:
    def __init__(self, text: str, key: str, place: str, *, arguments: bool = True) -> None:
        """Raises `SettingError` for `key`. `place` names the template in messages, as in `argv[2]`.

        Without `arguments` it may read only secrets, as the settings of a shared connection do.
        """
        self.place = place
        try:
            self._value = compile_template(text, _Arguments(arguments), as_text=True, pieces=True).value
        except ExpressionError as error:
            raise SettingError(key, f"in {place}: {error}") from None

    def fill(self, arguments: dict[str, Any], secret: Callable[[str], str]) -> str:
        """Raises `PermanentError`: another attempt would have the same arguments."""
        return "".join(
            secret(text) if origin == "secret" else text for origin, text in self._pieces(arguments)
        )

    def _pieces(self, arguments: dict[str, Any]) -> list[list[str]]:
        try:
            pieces: list[list[str]] = evaluate(self._value, arguments)
        except EvaluationError as error:
            raise PermanentError(f"{self.place}: {error}") from None
        return pieces


class UrlTemplate(SettingTemplate):
    """Arguments are percent-encoded, and none can lead to another resource. A secret is taken as it is."""

    def __init__(self, text: str, *, arguments: bool) -> None:
        super().__init__(text, "url", "url", arguments=arguments)
        self._value = as_url(self._value, trusts_vars=False)

    def fill(self, arguments: dict[str, Any], secret: Callable[[str], str]) -> str:
        url = ""
        for origin, written in self._pieces(arguments):
            text = secret(written) if origin == "secret" else written
            before_query = bool(url) and origin != "author" and "?" not in url and "#" not in url
            if before_query and (flaw := path_flaw(origin, text, in_path=is_past_the_host(url))):
                raise PermanentError(f"url {flaw}")
            if origin not in ("author", "secret"):
                text = quote(text, safe="/" if before_query and origin != "segment" else "")
            url += text
        return url


class _Arguments:
    """The settings do not declare a skill's arguments, so any name may be one."""

    bare_steps = False

    def __init__(self, allowed: bool) -> None:
        self._allowed = allowed

    def root(self, name: str) -> Type:
        if not self._allowed and name != "secrets":
            raise ExpressionError("unknown_reference", f"only secrets can be read here, not '{name}'")
        return ANY

    def step(self, id: str, /) -> Type:
        raise ExpressionError("unknown_reference", "steps cannot be read here; pass the value in `with`")

    def has_step(self, id: str, /) -> bool:
        return False

    def is_foreign(self, path: Path, /) -> bool:
        return False

    def suggestions(self) -> Iterable[str]:
        return ()
