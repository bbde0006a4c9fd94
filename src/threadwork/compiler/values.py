"""Turns what an author wrote for a key into a value that a run computes, checked against a type."""

from collections.abc import Mapping

from threadwork.compiler import expressions
from threadwork.compiler.constants import read_constant
from threadwork.compiler.fields import fits, must_be_given, typed_constant
from threadwork.compiler.source.tree import Entries, Items, Scalar, Tree, is_null
from threadwork.compiler.visibility import Visibility
from threadwork.expr.compiler import Compiled
from threadwork.plan.types import ANY, STRING, TEXT_KINDS, Field, Type, describe
from threadwork.plan.values import Constant, ListValue, MapValue, Value

NOTHING = Constant(None)
"""Stands for a value that was refused."""

_REFERENCE_ROOTS = ("input", "vars", "trigger", "item")


def typed_value(place: Visibility, tree: Tree, type_: Type, what: str, *, foreign: bool = False) -> Value:
    """`foreign`: an argument of a skill or a child. The plan is the same whether or not the callee is
    known, but for a bare number or boolean that it takes as text. A DAG's dotted references are read here."""
    unit = place.unit
    if (literal := _literal(place, tree, foreign)) is not None:
        return _constant(place, literal, type_, what, foreign)
    if (path := reference_in(place, tree, foreign)) is not None:
        return checked(place, expressions.reference(place, path), type_, what, path)
    if isinstance(tree, Scalar):
        if "{{" not in tree.text:
            return _constant(place, tree, type_, what, foreign)
        as_text = type_.kind in TEXT_KINDS and not foreign
        return checked(place, expressions.template(place, tree, as_text=as_text), type_, what, tree)
    if type_.kind not in ("any", "list" if isinstance(tree, Items) else "object"):
        found = "a list" if isinstance(tree, Items) else "a map"
        unit.error("type_mismatch", f"{what} must be {describe(type_)}, not {found}", tree.start)
        return NOTHING
    if isinstance(tree, Items):
        of = type_.items or ANY
        return gathered(
            [typed_value(place, item, of, f"an item of {what}", foreign=foreign) for item in tree.items]
        )
    fields = type_.fields
    if fields is not None:
        require_fields(place, fields, tree.values, what, tree.start, "missing_key")
    # A nested object may hold more than was declared.
    return joined(
        {
            name: typed_value(place, value, _type_in(fields, name, value), f"'{name}'", foreign=foreign)
            for name, value in tree.values.items()
        }
    )


def named_values(
    place: Visibility, tree: Entries, fields: Mapping[str, Field] | None, owner: str, *, foreign: bool = False
) -> dict[str, Value]:
    """Values for these fields and no others (None takes anything). Those that are missing are reported."""
    unit, meant = place.unit, dict(tree.values)
    for name in tree.values:
        if fields is not None and name not in fields:
            hint = unit.speller.hint(name, fields) or f"; it takes {', '.join(fields) or 'nothing'}"
            unit.error("unknown_key", f"{owner} takes no '{name}'{hint}", tree.key_starts[name])
            meant.setdefault(unit.speller.slip_for(name, fields) or name, tree.values[name])
    if fields is not None and foreign:
        require_fields(place, fields, meant, owner, tree.start, "missing_key")
    return {
        name: typed_value(place, value, _type_in(fields, name, value), f"'{name}'", foreign=foreign)
        for name, value in tree.values.items()
    }


def require_fields(
    place: Visibility,
    fields: Mapping[str, Field],
    given: Mapping[str, object],
    owner: str,
    start: int,
    code: str,
) -> None:
    for name, field in fields.items():
        if must_be_given(field) and name not in given:
            place.unit.error(code, f"{owner} needs '{name}' ({describe(field.type)})", start)


def text_value(place: Visibility, tree: Tree | None, what: str) -> Value | None:
    return None if tree is None else typed_value(place, tree, STRING, what)


def pieces_value(place: Visibility, tree: Tree, what: str) -> Value:
    literal, path = _literal(place, tree, False), reference_in(place, tree, False)
    if (scalar := place.unit.scalar(path or literal or tree, what)) is None:
        return NOTHING
    if literal is not None:
        return Constant([["author", scalar.text]])
    if path is not None:
        compiled = expressions.reference(place, path, pieces=True)
    else:
        compiled = expressions.template(place, scalar, as_text=True, pieces=True)
    return NOTHING if compiled is None else compiled.value


def computed(place: Visibility, tree: Tree) -> tuple[Compiled | None, Scalar] | None:
    """The template or reference that this is, with its own type; None if it is a constant."""
    if (path := reference_in(place, tree, False)) is not None:
        return expressions.reference(place, path), path
    if isinstance(tree, Scalar) and "{{" in tree.text:
        return expressions.template(place, tree, as_text=False), tree
    return None


def checked(place: Visibility, compiled: Compiled | None, type_: Type, what: str, at: Tree) -> Value:
    if compiled is None:
        return NOTHING
    if not fits(compiled.type, type_):
        wanted, found = describe(type_), describe(compiled.type)
        found = "one with other fields or items" if found == wanted else found
        place.unit.error("type_mismatch", f"{what} must be {wanted}, and this is {found}", at.start)
    return compiled.value


def gathered(items: list[Value]) -> Value:
    constants = [item.value for item in items if isinstance(item, Constant)]
    return Constant(constants) if len(constants) == len(items) else ListValue(tuple(items))


def joined(entries: dict[str, Value]) -> Value:
    constants = {name: value.value for name, value in entries.items() if isinstance(value, Constant)}
    return Constant(constants) if len(constants) == len(entries) else MapValue(entries)


def reference_in(place: Visibility, tree: Tree, dotted: bool) -> Scalar | None:
    """The path of a plan's `{ref: ...}`, or a DAG's `node.field` where that is allowed."""
    unit = place.unit
    if unit.format == "plan":
        path = sole_value(tree, "ref")
        return path if isinstance(path, Scalar) else None
    if (
        unit.format != "graph"
        or not dotted
        or not isinstance(tree, Scalar)
        or not isinstance(tree.value, str)
    ):
        return None
    match = expressions.DOTTED.fullmatch(tree.text)
    if match and (match[1] in _REFERENCE_ROOTS or match[1] in unit.steps):
        return tree
    if match and (near := unit.id_near(match[1])):
        message = f"there is no node '{match[1]}'; did you mean '{near}'? Write {{value: ...}} for plain text"
        unit.error("unknown_reference", message, tree.start)
    elif _looks_like_a_read(place, tree.text):
        message = f'write "{{{{ {tree.text} }}}}" to read this, or {{value: {tree.text}}} for plain text'
        unit.error("unknown_reference", message, tree.start)
    return None


def _looks_like_a_read(place: Visibility, text: str) -> bool:
    """`item` or `error.code` where an expression could read it, but not `error.log` or `index.html`."""
    root, *parts = text.split(".", 2)
    if not parts:
        return root in ("item", "index") and root in place.roots
    if not expressions.DOTTED.fullmatch(text):
        return False
    if root == "steps":
        return place.has_step(parts[0])
    if (type_ := place.root(root)) is None:
        return False
    return parts[0] in type_.fields if type_.fields is not None else type_.kind in ("any", "object")


def sole_value(tree: Tree, key: str) -> Tree | None:
    return tree.values.get(key) if isinstance(tree, Entries) and len(tree.values) == 1 else None


def _literal(place: Visibility, tree: Tree, foreign: bool) -> Tree | None:
    format = place.unit.format
    return sole_value(tree, "value") if format == "plan" or (format == "graph" and foreign) else None


def _type_in(fields: Mapping[str, Field] | None, name: str, value: Tree) -> Type:
    if fields is None or name not in fields or (is_null(value) and not must_be_given(fields[name])):
        return ANY
    return fields[name].type


def _constant(place: Visibility, tree: Tree, type_: Type, what: str, foreign: bool) -> Value:
    if type_.kind == "any":
        return Constant(read_constant(place.unit.report, tree))
    errors = place.unit.report.errors
    value = typed_constant(place.unit, tree, type_, what)
    if not foreign or isinstance(value, str):
        return Constant(value)
    if isinstance(tree, Scalar) and value != tree.value and errors == place.unit.report.errors:
        message = f"{what} must be {describe(type_)}; write it without quotes"
        place.unit.error("type_mismatch", message, tree.start)
    return Constant(read_constant(place.unit.report, tree, type_))
