"""A revision names a thing, and how it stood in all that an act on it depends on."""

from hashlib import sha256
from typing import TYPE_CHECKING
from urllib.parse import quote

import msgspec

from threadwork.features.bridges.directory import BridgeRecord
from threadwork.features.webhooks.hooks import Hook
from threadwork.runtime.outbox.letters import Letter
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.runs.versions import Workflow
from threadwork.workspace.members import Member

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


def stamp(kind: str, name: str, facts: object) -> str:
    """`facts` is None for a thing that is not there."""
    return f"{kind}/{quote(name, safe='')}/{sha256(msgspec.json.encode(facts)).hexdigest()[:16]}"


def of_workflow(runtime: "Runtime", workflow: Workflow) -> str:
    latest = runtime.db.one(
        "SELECT number, reworded_source FROM versions WHERE workflow = ? ORDER BY number DESC LIMIT 1",
        (workflow.id,),
    )
    bindings = runtime.db.all(
        "SELECT id, revision, canary_version, canary_percent FROM bindings WHERE workflow = ? ORDER BY id",
        (workflow.id,),
    )
    return stamp("workflow", workflow.name, (workflow.id, workflow.owner, workflow.paused, latest, bindings))


def of_run(runtime: "Runtime", run: LiveRun) -> str:
    """Mere progress is no change, or nothing could be done to a busy run."""
    state = run.state
    waits = [
        (step.number, step.attempts)
        for step in state.steps
        if step.phase in ("uncertain", "undo_failed") or (step.event and step.live)
    ]
    retries = state.ended and runtime.db.value("SELECT count(*) FROM runs WHERE retry_of = ?", (run.id,))
    return stamp("run", run.id, (state.ended, state.state, waits, retries))


def of_member(member: Member) -> str:
    return stamp("member", member.id, (member.role, member.removed, member.reset_at_ms))


def of_letter(letter: Letter) -> str:
    return stamp("letter", str(letter.number), (letter.state, letter.carrier))


def of_secret(name: str, set_by: str, set_at_ms: int) -> str:
    return stamp("secret", name, (set_by, set_at_ms))


def of_hook(runtime: "Runtime", hook: Hook) -> str:
    name = runtime.versions.workflow(hook.workflow).name
    return stamp("hook", f"{hook.binding}\n{name}", (hook.id, hook.sealed))


def of_group(name: str, members: list[str]) -> str:
    return stamp("group", name, members)


def of_bridge(runtime: "Runtime", bridge: BridgeRecord) -> str:
    links = sorted(
        (each.conversation.key, each.channel, each.guests or "")
        for each in runtime.bridges.directory.links_of(bridge.id)
    )
    accounts = sorted(runtime.bridges.accounts.of_bridge(bridge.id).items())
    return stamp("bridge", bridge.name, (bridge.id, links, accounts))
