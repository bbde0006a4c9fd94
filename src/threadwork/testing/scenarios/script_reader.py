"""Reads a case's `skills` and `http`."""

from collections.abc import Callable
from typing import Any

import msgspec

from threadwork.compiler.constants import read_constant
from threadwork.compiler.keys import Keys
from threadwork.compiler.source.tree import Items, Scalar
from threadwork.compiler.vocabulary import Rule
from threadwork.net.transport import Answer
from threadwork.testing.scenarios import vocabulary
from threadwork.testing.scenarios.names import CaseNames
from threadwork.testing.scenarios.scenario import ANY_OTHER, Scripted
from threadwork.testing.scenarios.trees import named, texts

Scripts = dict[str, list[Scripted]]
Read = Callable[[Keys, str], Any]
"""Reads a result of the skill or the step of that name."""


def skill_scripts(case: Keys, names: CaseNames) -> Scripts:
    def output(keys: Keys, skill: str) -> Any:
        tree = keys.get("output")
        return {} if tree is None else read_constant(keys.unit.report, tree, names.types.result(skill))

    return _scripts(case, "skills", names.skill, vocabulary.SCRIPTED, output)


def http_scripts(case: Keys, names: CaseNames) -> Scripts:
    return _scripts(case, "http", names.webhook, vocabulary.ANSWER, lambda keys, _: _answer(keys))


def _scripts(
    case: Keys, key: str, known: Callable[[Scalar], str], rules: dict[str, Rule], read: Read
) -> Scripts:
    scripts = {}
    for name, tree in named(case.entries(key)):
        trees = tree.items if isinstance(tree, Items) else [tree]
        if not trees:
            case.unit.error("invalid_value", "a script needs at least one result", tree.start)
        results = [_scripted(Keys(case.unit, each, rules, "a result"), name.text, read) for each in trees]
        scripts[name.text if name.text == ANY_OTHER else known(name)] = results
    return scripts


def _scripted(keys: Keys, name: str, read: Read) -> Scripted:
    takes_ms = keys.duration_ms("takes") or 0
    if "error" not in keys:
        keys.refuse("permanent", "goes only with 'error'")
        return Scripted(read(keys, name), takes_ms=takes_ms)
    for key in sorted(keys.values.keys() - {"error", "permanent", "takes"}):
        keys.refuse(key, "cannot be given together with 'error'")
    return Scripted(None, keys.text("error"), keys.boolean("permanent", False), takes_ms)


def _answer(keys: Keys) -> Answer:
    headers = {name.lower(): value for name, value in texts(keys, "headers").items()}
    if "json" not in keys:
        return Answer(keys.integer("status", 200), headers, keys.text("body"))
    keys.refuse("body", "cannot be given together with 'json'")
    text = msgspec.json.encode(read_constant(keys.unit.report, keys.values["json"])).decode()
    return Answer(keys.integer("status", 200), {"content-type": "application/json"} | headers, text)
