"""What an agent's task or message means for the step."""

from collections.abc import Sequence
from typing import Any

from a2a import types
from a2a.helpers.proto_helpers import get_data_parts, get_message_text, get_text_parts
from a2a.types import TaskState
from google.protobuf.json_format import MessageToDict

from threadwork.skills.base import PermanentError, SkillError
from threadwork.skills.failures import to_result

AT_WORK = frozenset(
    {TaskState.TASK_STATE_UNSPECIFIED, TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING}
)
NEEDS_SOMEONE = frozenset({TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED})

_FAILURES = {
    TaskState.TASK_STATE_FAILED: (SkillError, "the agent's task failed"),
    TaskState.TASK_STATE_CANCELED: (PermanentError, "the agent's task was cancelled"),
    TaskState.TASK_STATE_REJECTED: (PermanentError, "the agent rejected the task"),
    TaskState.TASK_STATE_INPUT_REQUIRED: (PermanentError, "the agent asks for more input"),
    TaskState.TASK_STATE_AUTH_REQUIRED: (PermanentError, "the agent asks for authorisation"),
}


def output_of_message(message: types.Message) -> dict[str, Any]:
    return _output(message.parts, get_message_text(message), None)


def output_of_task(task: types.Task) -> dict[str, Any]:
    if task.status.state in _FAILURES:
        failure, what = _FAILURES[task.status.state]
        said = get_message_text(task.status.message)
        raise failure(f"{what}{said and f': {said}'}")
    if parts := [part for artifact in task.artifacts for part in artifact.parts]:
        # An artifact's parts are the chunks that were appended to it, cut at any place.
        texts = ("".join(get_text_parts(artifact.parts)) for artifact in task.artifacts)
        return _output(parts, "\n".join(filter(None, texts)), task.id)
    said_by_agent = [each for each in task.history if each.role == types.Role.ROLE_AGENT]
    last = next(
        (each for each in reversed([*said_by_agent, task.status.message]) if each.parts), types.Message()
    )
    return _output(last.parts, get_message_text(last), task.id)


def needs_history(task: types.Task) -> bool:
    """Its answer, if it has one, is in an earlier status message."""
    has_answer = task.status.message.parts or any(artifact.parts for artifact in task.artifacts)
    return task.status.state == TaskState.TASK_STATE_COMPLETED and not has_answer


def _output(parts: Sequence[types.Part], text: str, task_id: str | None) -> dict[str, Any]:
    data = _whole(get_data_parts(parts))
    return to_result(
        {
            "text": text,
            "data": data[-1] if data else None,
            **({"earlier_data": data[:-1]} if data[1:] else {}),
            "files": [MessageToDict(part) for part in parts if part.WhichOneof("content") in ("raw", "url")],
            "task_id": task_id,
        }
    )


def _whole(value: Any) -> Any:
    """Protobuf makes a float of every number."""
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
