"""The tree of an expression, and its text as CEL."""

import json
import re
from typing import Any, Literal

import msgspec

from threadwork.plan.values import Path

Kind = Literal[
    "literal", "type", "path", "variable", "field", "index", "has", "call", "method", "macro", "unary",
    "chain", "choice", "list", "map",
]  # fmt: skip
"""
| kind | written | `text` | `value` | `children` |
|---|---|---|---|---|
| `literal`, `type` | `1.5`, `string` | as written | a literal's value | |
| `path` | `input.pages[0]` | | the path | |
| `variable` | a macro's `x` | its name | how many macros bind a variable here | |
| `field`, `index` | `f(x).name`, `x[i]` | a field's name | | the owner, an index |
| `has` | `has(x.name)` | | | a `path` or a `field` |
| `call`, `method` | `f(x)`, `x.f(y)` | the function | | the arguments, a method's owner first |
| `macro` | `xs.map(x, y)` | the macro | as for its variable | the range, then the rest |
| `unary`, `choice` | `!x`, `x ? y : z` | a unary operator | | the operands |
| `chain` | `a + b - c` | its first operator | its operators, all of one precedence | the operands |
| `list`, `map` | `[x]`, `{k: v}` | | | the items; keys and values in turn |
"""

PRECEDENCE = {
    "||": 1, "&&": 2, "==": 3, "!=": 3, "<": 3, "<=": 3, ">": 3, ">=": 3, "in": 3, "+": 4, "-": 4, "*": 5,
    "/": 5, "%": 5,
}  # fmt: skip
_UNARY, _MEMBER = 6, 7
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Node(msgspec.Struct, gc=False):
    kind: Kind
    offset: int
    text: str = ""
    value: Any = None
    children: "tuple[Node, ...]" = ()
    offsets: tuple[int, ...] = ()
    """Of each part of a path, and of each operator of a chain."""


def write(node: Node) -> str:
    """The expression in its standard spelling."""
    children = node.children
    match node.kind:
        case "literal" | "type":
            return node.text
        case "path":
            return write_path(node.value)
        case "variable":
            # The author's name for it might be that of a root which another spelling stands for.
            return f"_{node.value}"
        case "field":
            name = node.text if _IDENTIFIER.fullmatch(node.text) else f"`{node.text}`"
            return f"{_operand(children[0])}.{name}"
        case "index":
            return f"{_operand(children[0])}[{write(children[1])}]"
        case "has" | "call":
            return f"{node.text}({', '.join(map(write, children))})"
        case "method" | "macro":
            variable = f"_{node.value}, " if node.kind == "macro" else ""
            rest = ", ".join(map(write, children[1:]))
            return f"{_operand(children[0])}.{node.text}({variable}{rest})"
        case "unary":
            # Without the space, a minus would become part of a number after it.
            return ("- " if node.text == "-" else "!") + _operand(children[0])
        case "chain":
            first, *others = (_operand(child, PRECEDENCE[node.text] + 1) for child in children)
            return first + "".join(f" {sign} {other}" for sign, other in zip(node.value, others, strict=True))
        case "choice":
            return f"{_operand(children[0], 1)} ? {_operand(children[1], 1)} : {write(children[2])}"
        case "list":
            return f"[{', '.join(map(write, children))}]"
        case "map":
            pairs = zip(children[::2], children[1::2], strict=True)
            return "{" + ", ".join(f"{write(key)}: {write(value)}" for key, value in pairs) + "}"


def _operand(node: Node, tightness: int = _MEMBER) -> str:
    """The node, in parentheses if it would otherwise come apart beside so tight an operator."""
    if node.kind == "chain":
        own = PRECEDENCE[node.text]
    elif node.kind == "choice":
        own = 0
    else:
        own = _UNARY if node.kind == "unary" or node.text.startswith("-") else _MEMBER
    return f"({write(node)})" if own < tightness else write(node)


def write_path(path: Path) -> str:
    return str(path[0]) + "".join(
        f".{part}"
        if isinstance(part, str) and _IDENTIFIER.fullmatch(part)
        else f"[{json.dumps(part, ensure_ascii=False)}]"
        for part in path[1:]
    )
