"""Turns the conditions, expressions and templates that an author wrote into a plan's values."""

from typing import NamedTuple

from msgspec.structs import replace

from threadwork.errors import did_you_mean
from threadwork.expr.checker import Checker, common_type, family
from threadwork.expr.filters import ALIASES, FILTERS
from threadwork.expr.names import ExpressionError, Names
from threadwork.expr.references import presence, resolve
from threadwork.expr.syntax.parser import MAX_BYTES, FilterCall, Parser
from threadwork.expr.syntax.tree import Node, write
from threadwork.plan.types import ANY, BOOLEAN, STRING, TEXT_KINDS, Type
from threadwork.plan.values import Constant, Expression, Filter, Path, Template, Value

_MAX_ERRORS = 20
"""Past this many, a text is not a template with mistakes but something else."""


class Compiled(NamedTuple):
    value: Value
    type: Type
    reads: tuple[Path, ...]
    """In the standard spelling, such as `("steps", "gate", "output", "approved")`."""


def compile_condition(text: str, names: Names) -> Compiled:
    """An expression that must be true or false. Like the others here, raises `ExpressionError`."""
    value, type_, reads = compile_expression(text, names)
    if type_.kind not in ("boolean", "any"):
        raise ExpressionError(
            "type_mismatch", f"a condition must be true or false, and this is {family(type_)}"
        )
    if isinstance(value, Expression):
        value = replace(value, required=False, optional=())  # A condition is never handed on.
    return Compiled(value, BOOLEAN, reads)


def compile_expression(text: str, names: Names) -> Compiled:
    """An expression, bare or wrapped in one `{{ }}`."""
    source = _Source(text, names)
    if text.lstrip().startswith("{{"):
        written = source.parse(text.index("{{") + 2, wrapped=True)
        if text[written.end :].strip():
            message = "write one expression here, with nothing outside its {{ }}"
            raise ExpressionError("invalid_expression", message, written.end)
    else:
        written = source.parse(0, wrapped=False)
    return source.finish(*source.value(written))


def compile_template(text: str, names: Names, *, as_text: bool, pieces: bool = False) -> Compiled:
    """Text with `{{ }}` in it. Unless `as_text` or `pieces`, exactly one `{{ }}` keeps its value's type."""
    if "{{" not in text:
        return Compiled(Constant([["author", text]] if pieces else text), STRING, ())
    source = _Source(text, names)
    parts: list[str | Expression] = []
    at = 0
    while (opening := text.find("{{", at)) >= 0 and len(source.checker.errors) < _MAX_ERRORS:
        if opening > at:
            parts.append(text[at:opening])
        try:
            written = source.parse(opening + 2, wrapped=True)
        except ExpressionError as error:
            source.checker.errors.append(error)
            closing = text.find("}}", error.offset)
            at = len(text) if closing < 0 else closing + 2
            continue
        at = written.end
        if not (as_text or pieces) and opening == 0 and at == len(text):
            return source.finish(*source.value(written))
        part = source.piece(written) if pieces else source.expression(written)[0]
        if part.path == ("run", "code") and not part.filters:
            # Otherwise a report of the outcome would fail exactly the runs that succeeded.
            part = replace(part, filters=(Filter("default", Constant("")),))
        parts.append(part)
    if at < len(text):
        parts.append(text[at:])
    return source.finish(Template(tuple(parts), pieces), STRING)


class _Written(NamedTuple):
    source: str
    node: Node
    filters: list[FilterCall]
    end: int


class _Source:
    """One text, and what its expressions read or get wrong."""

    def __init__(self, text: str, names: Names) -> None:
        self._text, self._names = text, names
        self.checker = Checker(names)

    def finish(self, value: Value, type_: Type) -> Compiled:
        if self.checker.errors:
            first, *more = sorted(self.checker.errors, key=lambda error: error.offset)
            raise ExpressionError(first.problem, str(first), first.offset, more)
        return Compiled(value, type_, tuple(self.checker.reads))

    def parse(self, start: int, *, wrapped: bool) -> _Written:
        text = self._text
        # Twice the limit leaves room for spaces around the expression, and still bounds the work.
        limit = min(len(text), start + 2 * MAX_BYTES)
        parser = Parser(text, start, limit, self._names.has_step if self._names.bare_steps else None)
        try:
            node, filters = parser.expression(), parser.filters()
            if not (text.startswith("}}", parser.at) if wrapped else parser.at == len(text)):
                raise parser.unexpected("an operator or '}}'" if wrapped else "an operator")
        except ExpressionError:
            if limit < len(text) and not (wrapped and text.find("}}", start, limit) >= 0):
                raise _too_long(start) from None
            raise
        source = text[start : parser.at].strip()
        if len(source.encode(errors="replace")) > MAX_BYTES:
            raise _too_long(start)
        return _Written(source, node, filters, parser.at + 2)

    def value(self, written: _Written) -> tuple[Constant | Expression, Type]:
        expression, type_ = self.expression(written)
        node = written.node
        if expression.path and not expression.filters and not self.checker.errors:
            required, optional = presence(expression.path, self._names)
            expression = replace(expression, required=required, optional=optional)
        is_plain = node.kind == "literal" and type(node.value) in (str, int, float, bool, type(None))
        return (Constant(node.value) if is_plain and not written.filters else expression), type_

    def piece(self, written: _Written) -> Expression:
        node = written.node
        if (
            node.kind == "path"
            and node.value[0] == "secrets"
            and len(node.value) == 2
            and not written.filters
        ):
            try:
                path, _, _ = resolve(node, self._names)
                if path[0] == "secrets":
                    return Expression(written.source, path=path, origin="secret")
            except ExpressionError:
                pass  # Checking it as any other expression tells the mistake.
        expression, type_ = self.expression(written)
        return replace(expression, origin="member") if type_.kind in ("member", "agent") else expression

    def expression(self, written: _Written) -> tuple[Expression, Type]:
        node, filters = written.node, []
        type_ = self.checker.check(node)
        for call in written.filters:
            try:
                filter_, type_ = self._filter(call, type_)
                filters.append(filter_)
            except ExpressionError as error:
                self.checker.errors.append(error)
                type_ = ANY
        if node.kind == "path":
            return Expression(written.source, path=node.value, filters=tuple(filters)), type_
        return Expression(written.source, cel=write(node), filters=tuple(filters)), type_

    def _filter(self, call: FilterCall, type_: Type) -> tuple[Filter, Type]:
        name, node = ALIASES.get(call.name, call.name), call.argument
        if name not in FILTERS:
            hint = did_you_mean(name, FILTERS) or f" (there are: {', '.join(FILTERS)}; 'or' is written '||')"
            raise ExpressionError("invalid_expression", f"there is no filter '{name}'{hint}", call.offset)
        _, takes, example = FILTERS[name]
        if (takes is None) != (node is None):
            usage = "no argument" if takes is None else f"one argument, as in {name}({example})"
            raise ExpressionError("invalid_expression", f"{call.name} takes {usage}", call.offset)
        if takes is None or node is None:
            return Filter(name), type_ if name == "npub" and type_.kind not in TEXT_KINDS else STRING
        argument, given = self.value(_Written("", node, [], 0))
        self.checker.expect(given, takes, name, node.offset)
        if name == "join":
            self.checker.expect(type_, "a list", name, call.offset)
        is_count = takes == "an integer" and node.kind == "literal" and family(given) == "a number"
        if is_count and (given.kind != "integer" or node.value < 0):
            raise ExpressionError(
                "invalid_expression", f"{name} needs a whole number, 0 or more", node.offset
            )
        return Filter(name, argument), common_type((type_, given)) if name == "default" else STRING


def _too_long(offset: int) -> ExpressionError:
    return ExpressionError("limit", f"an expression may have at most {MAX_BYTES:,} bytes", offset)
