"""Skills that are a JSON endpoint, which answers at once, or with 202 and later through a callback."""

from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from threadwork.errors import InvalidError
from threadwork.net.content import decode, decode_loosely
from threadwork.schemas.json_values import MAX_DEPTH
from threadwork.skills.base import Context, PermanentError, SettingError, Settings, Skill, SkillError
from threadwork.skills.endpoints import Endpoint, HttpAddress, HttpResponse, is_url, refusal
from threadwork.skills.extras import preload
from threadwork.skills.failures import to_result
from threadwork.skills.secrets import Secrets
from threadwork.skills.threads import in_thread

if TYPE_CHECKING:
    from threadwork.skills.http_client import Poster

_CHARACTERS_IN_ERROR = 2_000
_BYTES_READ_IN_LOOP = 65_536
_CALLBACK_CAPACITY = 10_000
"""A call that waits for its callback holds no connection."""


class HttpSettings(Settings, frozen=True, kw_only=True):
    url: str
    headers: dict[str, str] = {}
    callback_base: str | None = None

    def build(self, name: str, folder: Path) -> Skill:
        endpoint = Endpoint(self.url, self.headers)
        if self.callback_base is None:
            return HttpSkill(name, endpoint)
        if not (is_url(self.callback_base) and self.callback_base.isascii()):
            raise SettingError("callback_base", "write the URL at which the service reaches this server")
        return CallbackSkill(name, endpoint, self.callback_base.rstrip("/"))


class HttpSkill(Skill):
    """A preset for a service overrides `request` and `result`."""

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self.name, self._endpoint = name, endpoint
        self._poster: Poster | None = None

    def request(self, arguments: dict[str, Any]) -> Any:
        return arguments

    def result(self, answer: Any) -> Any:
        """From the JSON of a 2xx answer. Raises `msgspec.ValidationError` if that has another shape."""
        return answer

    async def call(self, arguments: dict[str, Any], context: Context) -> Any:
        secrets = Secrets(context.secret, context.mask)
        answer = await self._post(self._endpoint.fill(arguments, secrets.get), arguments, context, {})
        if answer.status == 202:
            raise PermanentError("the service answered 202; an http skill needs callback_base for that")
        return await self._conclude(answer, secrets)

    async def close(self) -> None:
        poster, self._poster = self._poster, None
        if poster is not None:
            await poster.close()

    async def _post(
        self, address: HttpAddress, arguments: dict[str, Any], context: Context, headers: dict[str, str]
    ) -> HttpResponse:
        await preload("threadwork.skills.http_client")
        from threadwork.skills.http_client import Poster

        body = msgspec.json.encode(self.request(arguments)).decode()
        self._poster = self._poster or Poster()
        ours = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "Idempotency-Key": quote(context.idempotency_key, safe="/:@"),
            "Threadwork-Run-Id": context.run_id,
            "Threadwork-Attempt": str(context.attempt),
        }
        if context.traceparent is not None:
            ours["traceparent"] = context.traceparent
        return await self._poster.post(address, body, ours | headers)

    async def _conclude(self, answer: HttpResponse, secrets: Secrets) -> dict[str, Any]:
        if len(answer.body) <= _BYTES_READ_IN_LOOP:
            return self._read(answer, secrets)
        return await in_thread(lambda: self._read(answer, secrets), f"result of {self.name}")

    def _read(self, answer: HttpResponse, secrets: Secrets) -> dict[str, Any]:
        if not 200 <= answer.status < 300:
            message = f"the service answered {answer.status}{_excerpt(answer, secrets)}"
            raise refusal(answer.status, message, answer.retry_after)
        try:
            value = msgspec.json.decode(decode(answer.body, answer.content_type).strip() or "null")
        except RecursionError:
            raise PermanentError(f"result is nested more than {MAX_DEPTH} deep") from None
        except InvalidError as error:
            raise SkillError(f"the service's answer cannot be read: {error}") from None
        except ValueError:
            raise SkillError(f"the service's answer is not JSON{_excerpt(answer, secrets)}") from None
        try:
            return to_result(self.result(value))
        except msgspec.ValidationError as error:
            raise SkillError(f"the service's answer is not what its API describes: {error}") from None


class CallbackSkill(HttpSkill):
    capacity = _CALLBACK_CAPACITY

    def __init__(self, name: str, endpoint: Endpoint, base: str) -> None:
        super().__init__(name, endpoint)
        self._base = base

    async def call(self, arguments: dict[str, Any], context: Context) -> Any:
        record, secrets = context.record, Secrets(context.secret, context.mask)
        # Also when nothing is sent: a short secret is masked only in the calls that ask for it.
        address = self._endpoint.fill(arguments, secrets.get)
        token = await record.open_callback()
        if record.recall() != context.attempt:
            headers = {"Threadwork-Callback-Url": f"{self._base}/callbacks/{token}"}
            answer = await self._post(address, arguments, context, headers)
            if answer.status != 202:
                return await self._conclude(answer, secrets)
            await record.remember(context.attempt)
        context.progress("waiting for the service to call back")
        while (report := await record.next_report(token)).progress is not None:
            context.progress(report.progress)
        if report.error is not None:
            raise (PermanentError if report.permanent else SkillError)(f"the service failed: {report.error}")
        return to_result(report.output)


def _excerpt(answer: HttpResponse, secrets: Secrets) -> str:
    # Scrubbed before it is cut, because the start of a secret would not be recognised afterwards.
    text: str = secrets.scrub(decode_loosely(answer.body, answer.content_type)).strip()[:_CHARACTERS_IN_ERROR]
    return text and f": {text}"
