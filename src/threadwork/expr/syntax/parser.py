"""Reads CEL's grammar, and what workflows add to it: filters, `str::` names, and step ids as names.

The CEL library does not show its tree, and we need one to know what an expression reads.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from threadwork.expr.names import ExpressionError
from threadwork.expr.syntax import literals
from threadwork.expr.syntax.tree import PRECEDENCE, Node

MAX_BYTES = 4096
MAX_DEPTH = 32

_SPACE = re.compile(r"(?:\s+|//[^\n]*?(?=\n|\}\}|\Z))+")
_NAME = re.compile(r"strings\.quote(?=\()|(?:str::)?[A-Za-z_]\w*", re.ASCII)
_FIELD = re.compile(r"(\w+)|`([\w./ -]+)`")
_ID = re.compile(r"\w[\w-]{0,255}")
_OPERATOR = re.compile(r"\|\||&&|[=!<>]=|[-+*/%<>]|in\b")
_TOKEN = re.compile(r"\w+|\}\}|.", re.DOTALL)
_TYPES = frozenset({"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"})
_MACROS = {"all": (1,), "exists": (1,), "exists_one": (1,), "filter": (1,), "map": (1, 2)}
"""How many arguments each takes after its variable."""
_INSTEAD = {"=": "==", "&": "&&", "and": "&&", "or": "||", "AND": "&&", "OR": "||"}


class FilterCall(NamedTuple):
    name: str
    offset: int
    argument: Node | None


class Parser:
    """Reads `text[start:limit]`. `is_step` tells ids from subtractions, where ids may hold hyphens."""

    def __init__(
        self,
        text: str,
        start: int,
        limit: int,
        is_step: Callable[[str], bool] | None = None,
        max_depth: int = MAX_DEPTH,
    ) -> None:
        self._text, self._limit, self._is_step = text, limit, is_step
        self._variables: list[str] = []
        self._depth, self._max_depth = 0, max_depth
        self._move(start)

    def expression(self) -> Node:
        node = self._expression()
        # Calls in a row make a tall tree without ever nesting in the text.
        level = node.children
        for _ in range(self._max_depth):
            if not level:
                return node
            level = tuple(child for parent in level for child in parent.children)
        raise _too_deep(node.offset)

    def filters(self) -> list[FilterCall]:
        found = []
        while self._take("|"):
            name = self._read(_NAME, "the name of a filter")
            argument = None
            if self._take("(") and not self._take(")"):
                argument = self.expression()
                self._expect(")")
            found.append(FilterCall(name[0], name.start(), argument))
        return found

    def unexpected(self, expected: str) -> ExpressionError:
        token = _TOKEN.match(self._text, self.at, self._limit)
        found = f"'{token[0][:40]}'" if token else "the end"
        hint = f"; write '{_INSTEAD[token[0]]}'" if token and token[0] in _INSTEAD else ""
        return ExpressionError("invalid_expression", f"expected {expected}, not {found}{hint}", self.at)

    def _expression(self) -> Node:
        depth = self._deeper()
        node = self._chain(1)
        if self._take("?"):
            chosen = self._chain(1)
            self._expect(":")
            node = Node("choice", node.offset, children=(node, chosen, self._expression()))
        self._depth = depth
        return node

    def _chain(self, weakest: int) -> Node:
        node = self._unary()
        sign = self._match(_OPERATOR)
        while sign and (level := PRECEDENCE[sign[0]]) >= weakest:
            operands, signs, offsets = [node], [], []
            while sign and PRECEDENCE[sign[0]] == level:
                signs.append(sign[0])
                offsets.append(self.at)
                self._move(sign.end())
                operands.append(self._chain(level + 1))
                sign = self._match(_OPERATOR)
            node = Node("chain", node.offset, signs[0], tuple(signs), tuple(operands), tuple(offsets))
        return node

    def _unary(self) -> Node:
        start, depth = self.at, self._depth
        sign = self._text[start : start + 1]
        if (sign == "!" or (sign == "-" and not self._match(literals.NUMBER))) and self._take(sign):
            self._deeper()
            node = Node("unary", start, sign, children=(self._unary(),))
        else:
            node = self._primary()
            while (suffix := self._text[self.at : self.at + 1]) in (".", "[") and self._take(suffix):
                node = self._member(node) if suffix == "." else self._index(node)
        self._depth = depth
        return node

    def _primary(self) -> Node:
        start = self.at
        if opening := self._match(literals.QUOTE):
            return self._literal(literals.quoted(opening, self._limit))
        number = self._match(literals.NUMBER)
        id_ = self._step_id()
        if number and len(number[0]) >= len(id_):
            return self._literal(literals.number(number))
        if id_:
            return self._name(id_, is_id=True)
        if name := self._match(_NAME):
            return self._name(name[0])
        if self._take("("):
            node = self._expression()
            self._expect(")")
            return node
        if self._take("["):
            return Node("list", start, children=self._items("]"))
        if self._take("{"):
            return Node("map", start, children=self._items("}", pairs=True))
        raise self.unexpected("a value")

    def _literal(self, node: Node) -> Node:
        self._move(node.offset + len(node.text))
        return node

    def _name(self, name: str, *, is_id: bool = False) -> Node:
        start = self.at
        self._move(start + len(name))
        if name in literals.WORDS:
            return Node("literal", start, name, literals.WORDS[name])
        if name in _TYPES and not is_id and name not in self._variables and not self._sees("(", "."):
            return Node("type", start, name)
        if self._take("("):
            return self._call(name, start)
        if name in self._variables:
            return Node("variable", start, name, len(self._variables) - self._variables[::-1].index(name))
        return Node("path", start, value=(name,), offsets=(start,))

    def _call(self, name: str, start: int) -> Node:
        if name != "has":
            return Node("call", start, name, children=self._items(")"))
        match arguments := self._items(")"):
            case [Node(kind="field") | Node(kind="path", value=[_, *_, str()])]:
                return Node("has", start, name, children=arguments)
        raise ExpressionError("invalid_expression", "has() takes one field, as in has(input.note)", start)

    def _member(self, owner: Node) -> Node:
        start = self.at
        if owner.value == ("steps",) and (name := self._step_id()):
            self._move(start + len(name))
        else:
            field = self._read(_FIELD, "the name of a field")
            name = field[1] or field[2]
        if self._take("("):
            if name in _MACROS:
                return self._macro(owner, name, start)
            return Node("method", start, name, children=(owner, *self._items(")")))
        if owner.kind == "path":
            return Node("path", owner.offset, value=(*owner.value, name), offsets=(*owner.offsets, start))
        return Node("field", start, name, children=(owner,))

    def _index(self, owner: Node) -> Node:
        index = self._expression()
        self._expect("]")
        if owner.kind == "path" and index.kind == "literal" and type(index.value) in (str, int):
            path, offsets = (*owner.value, index.value), (*owner.offsets, index.offset)
            return Node("path", owner.offset, value=path, offsets=offsets)
        return Node("index", index.offset, children=(owner, index))

    def _macro(self, owner: Node, name: str, start: int) -> Node:
        usage = f"{name}() takes a name for each item and an expression, as in {name}(x, x > 1)"
        variable = self._match(_NAME)
        if variable:
            self._move(variable.end())
        if not variable or not self._take(","):
            raise ExpressionError("invalid_expression", usage, start)
        self._variables.append(variable[0])
        node = Node("macro", start, name, len(self._variables), (owner, *self._items(")")))
        self._variables.pop()
        if len(node.children) - 1 not in _MACROS[name]:
            raise ExpressionError("invalid_expression", usage, start)
        return node

    def _items(self, closing: str, *, pairs: bool = False) -> tuple[Node, ...]:
        items = []
        while not self._take(closing):
            items.append(self._expression())
            if pairs:
                self._expect(":")
                items.append(self._expression())
            if not self._take(","):
                self._expect(closing)
                break
        return tuple(items)

    def _step_id(self) -> str:
        """The word here, if it is a step's id, or has a hyphen and a field as only an id would.

        So `fetch-dta.users` is one unknown name, and not two with a minus between them.
        """
        if self._is_step is None or not (word := self._match(_ID)) or self._sees("str::"):
            return ""
        if self._is_step(word[0]):
            return word[0]
        first, hyphen, _ = word[0].partition("-")
        is_operand = first[0].isdigit() or first in ("index", "item") or first in self._variables
        return word[0] if hyphen and not is_operand and self._text.startswith(".", word.end()) else ""

    def _deeper(self) -> int:
        self._depth += 1
        if self._depth > self._max_depth:
            raise _too_deep(self.at)
        return self._depth - 1

    def _move(self, to: int) -> None:
        space = _SPACE.match(self._text, to, self._limit)
        self.at: int = space.end() if space else to

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self._text, self.at, self._limit)

    def _read(self, pattern: re.Pattern[str], expected: str) -> re.Match[str]:
        if (match := self._match(pattern)) is None:
            raise self.unexpected(expected)
        self._move(match.end())
        return match

    def _sees(self, *symbols: str) -> bool:
        return self._text.startswith(symbols, self.at, self._limit)

    def _take(self, symbol: str) -> bool:
        if found := self._text.startswith(symbol, self.at, self._limit):
            self._move(self.at + len(symbol))
        return found

    def _expect(self, symbol: str) -> None:
        if not self._take(symbol):
            raise self.unexpected(f"'{symbol}'")


def parse_stored(cel: str) -> Node:
    """The tree of what the compiler wrote, whose standard spelling may nest deeper than the author's did."""
    return Parser(cel, 0, len(cel), max_depth=3 * MAX_DEPTH).expression()


def _too_deep(offset: int) -> ExpressionError:
    return ExpressionError("limit", f"an expression may nest at most {MAX_DEPTH} deep", offset)
