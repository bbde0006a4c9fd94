"""The forms of key that an HTTP call is written in, and the mistakes that are easy to make with them."""

import re
from collections.abc import Iterator

from threadwork.compiler import values
from threadwork.compiler.source.tree import Entries, Items, Scalar, Tree
from threadwork.compiler.visibility import Visibility
from threadwork.expr.data import is_json
from threadwork.expr.escapes import as_json_body, as_markup_body, as_url, is_run_data
from threadwork.plan.types import ANY
from threadwork.plan.values import Constant, Expression, MapValue, Template, Value

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_OWN_HEADERS = frozenset(
    ("host", "content-length", "transfer-encoding", "webhook-id", "webhook-timestamp", "webhook-signature")
)
_CREDENTIAL_HEADER = re.compile(
    r"(^|[-_])(authorization|auth|cookie|token|secret|password|(api|access|subscription)[-_]?key)$"
)
_CREDENTIAL = re.compile(r"[\w+/.~-]{12,}")
_NAMES_A_SECRET = re.compile(r"\{\{\s*secrets\b")
_STATUS = re.compile(r"[2-5][0-9][0-9]")
_HOST_IS_SETTLED = re.compile(r"([^/?#]*//[^/?#]*|\0)[/?#]")
"""A NUL stands for a variable or a secret, which may be the whole start of the URL."""


def url(place: Visibility, tree: Tree, what: str, *, has_base: bool) -> Value:
    value = _url_pieces(place, tree, what)
    before = ""
    for part in _parts(value):
        if is_run_data(part):
            if not has_base and not _HOST_IS_SETTLED.match(before):
                message = (
                    "this URL's host comes from a run's data, so it needs 'base', a prefix to stay under"
                )
                place.unit.error("missing_key", message, tree.start)
            break
        before += part if isinstance(part, str) else "\0"
    return value


def prefix(place: Visibility, tree: Tree, what: str) -> Value:
    value = _url_pieces(place, tree, what)
    if any(map(is_run_data, _parts(value))):
        place.unit.error("invalid_value", f"{what} limits a run's data, so it may read only vars", tree.start)
    return value


def headers(place: Visibility, tree: Tree, what: str) -> Value:
    unit, compiled = place.unit, dict[str, Value]()
    if (entries := unit.entries(tree, what)) is None:
        return values.NOTHING
    for name, written in entries.values.items():
        folded, start = name.lower(), entries.key_starts[name]
        if not _HEADER_NAME.fullmatch(name):
            unit.error("invalid_value", f"'{name}' cannot be the name of a header", start)
        elif folded in _OWN_HEADERS:
            unit.error("invalid_value", f"the header '{name}' is set by the engine", start)
        elif folded in compiled:
            unit.error("invalid_value", f"the header '{name}' is given twice", start)
        compiled[folded] = values.pieces_value(place, written, f"the header '{name}'")
        if _CREDENTIAL_HEADER.search(folded) and _is_written_out(compiled[folded]):
            message = (
                f"the header '{name}' seems to hold a credential, which all who read this workflow will see;"
                " write {{ secrets.NAME }}, and store it with `threadwork secret set NAME`"
            )
            unit.warn("plain_credential", message, written.start)
    return values.joined(compiled)


def body(value: Value, headers: Value | None) -> Value:
    """It is JSON if its type says so or, where the author wrote no type, if their own text is."""
    given = headers.entries.get("content-type") if isinstance(headers, MapValue) else None
    if isinstance(headers, Constant) and "content-type" in (headers.value or ()):
        given = Constant(headers.value["content-type"])
    outline = "".join(part if isinstance(part, str) else "0" for part in _parts(value))
    if isinstance(given, Constant):
        media_type = "".join(map(str, _parts(given))).partition(";")[0].strip().lower()
        holds_json = media_type.endswith(("/json", "+json"))
        if not holds_json and "json" in media_type:
            return as_json_body(value, sent_as_text=True)
        if media_type.endswith(("/xml", "+xml", "/html")):
            return as_markup_body(value)
    else:
        holds_json = outline.lstrip()[:1] in ("{", "[") and (given is not None or is_json(outline))
    return as_json_body(value) if holds_json else value


def document(place: Visibility, tree: Tree, what: str) -> Value:
    """The texts that hold secrets travel beside the value, so that no data in it can pose as one."""
    secrets: list[Value] = []

    def compile(tree: Tree, path: list[str | int]) -> Value:
        if not _names_a_secret(tree):
            return values.typed_value(place, tree, ANY, what)
        if isinstance(tree, Entries):
            return values.joined({name: compile(each, [*path, name]) for name, each in tree.values.items()})
        if isinstance(tree, Items):
            return values.gathered([compile(each, [*path, index]) for index, each in enumerate(tree.items)])
        secrets.append(values.gathered([Constant(path), values.pieces_value(place, tree, what)]))
        return values.NOTHING

    return values.joined({"value": compile(tree, []), "secrets": values.gathered(secrets)})


def statuses(place: Visibility, tree: Tree, what: str) -> Value:
    if isinstance(tree, Scalar) and tree.text.strip().lower() == "any":
        return Constant("any")
    listed = []
    for item in tree.items if isinstance(tree, Items) else [tree]:
        if isinstance(item, Scalar) and _STATUS.fullmatch(item.text):
            listed.append(int(item.text))
        else:
            place.unit.expected(what, "a status such as 404, a list of them, or any", item)
    return Constant(sorted(set(listed)))


def _url_pieces(place: Visibility, tree: Tree, what: str) -> Value:
    value = values.pieces_value(place, tree, what)
    first = next(_parts(value), None)
    if isinstance(first, str) and not re.match(r"\s*https?://", first, re.IGNORECASE):
        place.unit.expected(what, "a URL that begins with https://", tree)
    return as_url(value)


def _parts(value: Value) -> Iterator[str | Expression]:
    if isinstance(value, Template):
        yield from value.parts
    elif isinstance(value, Constant):
        yield from (text for _, text in value.value or ())


def _is_written_out(value: Value) -> bool:
    """In the header itself, or under `vars`."""
    parts = [*_parts(value)]
    if any(isinstance(part, Expression) and part.origin == "secret" for part in parts):
        return False
    return (isinstance(value, Constant) and bool(parts)) or any(
        _CREDENTIAL.search(part) if isinstance(part, str) else part.path[:1] == ("vars",) for part in parts
    )


def _names_a_secret(tree: Tree) -> bool:
    if isinstance(tree, Scalar):
        return bool(_NAMES_A_SECRET.search(tree.text))
    return any(map(_names_a_secret, tree.items if isinstance(tree, Items) else tree.values.values()))
