"""One turn of an agent: asks its model, and says what the reply comes to."""

from collections import OrderedDict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import msgspec

from threadwork.actions import run_agent, traits_of
from threadwork.actions.asking import names
from threadwork.actions.base import CallSkill
from threadwork.compiler.children import callee_of
from threadwork.core import records as r
from threadwork.core.state import StepRun
from threadwork.core.work.agent import Turn
from threadwork.errors import InvalidError, ThreadworkError, did_you_mean
from threadwork.plan.graph import Agent, Call
from threadwork.plan.signatures import Callee
from threadwork.plan.types import Type
from threadwork.runtime.agents.conversation import Transcript
from threadwork.runtime.agents.toolbox import Toolbox
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.storage import Storage
from threadwork.skills.base import Context, PermanentError, Skill, SkillError
from threadwork.skills.failures import to_result
from threadwork.skills.models.answers import correction, read_answer
from threadwork.skills.models.base import Model, ask
from threadwork.skills.models.tools import callee_from
from threadwork.skills.models.turns import Reply, Request, to_data
from threadwork.store.database import OutOfReachError

_RESULT_CHARACTERS = 20_000
_FEWEST_RESULT_CHARACTERS = 200
_FULL_CONTEXT = 0.75
"""The rest is room for the answer, and for an estimate that is too low."""
_CHARACTERS_PER_TOKEN = 3
"""Of JSON, which takes more tokens than prose."""
_KEPT_RUNS = 256
"""Their conversations stay in memory. Any other is read from its steps again."""
_DESCRIPTION = "SELECT tool FROM skill_kinds WHERE skill = ? AND tool IS NOT NULL ORDER BY worker LIMIT 1"


class _Conversation(NamedTuple):
    models: list[Model]
    toolbox: Toolbox
    transcript: Transcript
    output: Type | None


class Turns(Skill):
    name = run_agent.SKILL
    capacity = 1000

    def __init__(self, storage: Storage, models: Mapping[str, Model], skills: Mapping[str, Skill]) -> None:
        self._storage, self._models, self._skills = storage, models, skills
        self._kept: OrderedDict[str, dict[int, _Conversation]] = OrderedDict()
        """By run, and by the agent's step."""

    def register(self, hooks: Hooks) -> None:
        self._hooks = hooks
        if self._models:
            hooks.add_skill(self)
            # What it is asked is in no record: the call is handed its run, and reads the steps before it.
            hooks.admission[self.name] = lambda run, step, _: CallSkill(self.name, {"turn": (run, step)})
            hooks.on(lambda run, _: self._forget(run), r.RunEnded)
            hooks.run_erased.append(self._forget)

    async def call(self, arguments: dict[str, Any], context: Context) -> Any:
        run, turn = arguments["turn"]
        step = run.state.steps[turn.parent]
        agent = run.core.node(step).work
        conversation = self._conversation(run, step, agent)
        is_summary = turn.node == agent.summary
        # No summary is made of what it remembers, or a message that is removed would live on in it.
        memory = () if is_summary else self._hooks.recall(run, step, _context_tokens(conversation.models))
        request = Request(
            step.arguments.get("instructions") or "",
            [*memory, *conversation.transcript.before(run.core, turn)],
            conversation.toolbox.shown,
            conversation.output,
            may_call=not is_summary,
        )
        on_text = None if is_summary else self._hooks.answer_writer(run, step)
        reply = await ask(conversation.models, request, context, on_text)
        if on_text is not None and reply.calls:
            on_text(None)
        if is_summary and not reply.text.strip():
            raise SkillError("the model wrote no summary of its earlier turns")
        outcome = {} if is_summary else _outcome(conversation, reply, step.arguments)
        if "answer" in outcome:
            self._kept.get(run.id, {}).pop(step.number, None)
        return to_result(to_data(reply)) | outcome

    def _forget(self, run: LiveRun) -> None:
        self._kept.pop(run.id, None)

    def _conversation(self, run: LiveRun, step: StepRun, agent: Agent) -> _Conversation:
        of_run = self._kept.setdefault(run.id, {})
        self._kept.move_to_end(run.id)
        if len(self._kept) > _KEPT_RUNS:
            self._kept.popitem(last=False)
        if step.number not in of_run:
            fields = run.core.node(step).output
            try:
                of_run[step.number] = _Conversation(
                    self._named(step.arguments["model"]),
                    Toolbox(run.core, step, agent, partial(self._callee, run)),
                    Transcript(step, agent),
                    Type("object", fields=fields) if fields else None,
                )
            except OutOfReachError:
                raise
            except ThreadworkError as error:
                raise SkillError(str(error), delivery="unsent") from None
        return of_run[step.number]

    def _named(self, written: Any) -> list[Model]:
        if not (wanted := names(written)):
            raise PermanentError("'model' names no model")
        for name in wanted:
            if name not in self._models:
                hint = did_you_mean(name, self._models)
                raise PermanentError(f"the configuration has no model {name[:80]!r}{hint}")
        return [self._models[name] for name in wanted]

    def _callee(self, run: LiveRun, call: Call) -> Callee:
        if traits_of(call).starts_child:
            with self._storage.runs.reading():
                child = self._storage.versions.child_of(run.version, call.subject)
            return callee_of(child.plan)
        if call.subject in self._skills:
            return self._skills[call.subject].signature
        with self._storage.runs.reading():
            description = self._storage.db.value(_DESCRIPTION, (call.subject,))
        if description is None:
            raise InvalidError(
                f"no process has described the skill '{call.subject}', so the model was not asked;"
                " start one that has it, or give that tool 'input' and 'description'"
            )
        return callee_from(description)


def _context_tokens(models: list[Model]) -> int | None:
    return min(filter(None, (model.context_tokens for model in models)), default=None)


def _outcome(conversation: _Conversation, reply: Reply, arguments: dict[str, Any]) -> dict[str, Any]:
    """A `Turn` for the core and, if the answer does not fit, what the model is told."""
    models, turn, told = conversation.models, Turn(), {}
    context_tokens = _context_tokens(models)
    if reply.calls:
        turn.asks = [*map(conversation.toolbox.check, reply.calls)]
        turn.cut = arguments.get("max_result_length", _RESULT_CHARACTERS)
        if context_tokens is not None:  # The results of one turn get a third of it at most.
            turn.cut = min(turn.cut, max(_FEWEST_RESULT_CHARACTERS, context_tokens // len(reply.calls)))
    elif conversation.output is None:
        turn.answer = {"text": reply.text}
    else:
        try:
            turn.answer = read_answer(reply.text, conversation.output)
        except InvalidError as fault:
            tries = conversation.transcript.corrections + 1
            if tries > next((each for each in models if each.name == reply.model), models[0]).corrections:
                message = f"no answer of the model fitted its fields, in {tries} tries: {fault}"
                raise PermanentError(message) from None
            told = {"correction": correction(fault).text}
    if context_tokens is not None and turn.answer is None and conversation.transcript.has_replies:
        free = int(context_tokens * _FULL_CONTEXT) - reply.tokens.input - reply.tokens.output
        turn.room = max(0, free) * _CHARACTERS_PER_TOKEN
    return dict(msgspec.json.decode(msgspec.json.encode(turn))) | told
