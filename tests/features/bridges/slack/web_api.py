"""The Web API's methods, with their documented scopes, limits and errors."""

import inspect
import json
import re
from decimal import Decimal
from itertools import count

from aiohttp import web
from features.bridges.fakes import Fake, Posted
from features.bridges.slack import block_kit

BOT_USER, BOT_ID, TEAM, APP = "U0BOT", "B0BOT", "T0TEAM", "A0APP"
RETRY_AFTER_SECONDS = 7
NEEDS = {
    "assistant.threads.setStatus": "chat:write",
    "chat.appendStream": "chat:write",
    "chat.delete": "chat:write",
    "chat.startStream": "chat:write",
    "chat.stopStream": "chat:write",
    "files.completeUploadExternal": "files:write",
    "files.delete": "files:write",
    "files.getUploadURLExternal": "files:write",
    "files.info": "files:read",
    "chat.postEphemeral": "chat:write",
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "conversations.history": "channels:history",
    "conversations.open": "im:write",
    "conversations.replies": "channels:history",
    "reactions.add": "reactions:write",
}
EMOJI = {"+1", "thumbsup", "eyes", "thinking_face", "star-struck"}


class Refusal(Exception):
    def __init__(self, error, status=200, headers=None, **more):
        self.response = web.json_response(
            {"ok": False, "error": error, **more}, status=status, headers=headers
        )


class WebApi(Fake):
    """More faults: any error, and "lose" (it hangs up). After that and "internal_error" the post exists."""

    group = "C0GENERAL"

    def __init__(self, clock, settings):
        super().__init__(clock, settings)
        self.scopes, self.calls, self.history, self.reactions, self.statuses = [], [], [], [], []
        self.views, self.triggers, self.tickets, self.threads_of_notices = {}, {}, set(), []
        self.streaming, self.elsewhere, self._slots, self._shared = set(), None, {}, {}
        self.file_details = {}
        """What `files.info` says beside the address."""
        self.numbers, self._free_at = count(1), {}

    def timestamp(self):
        return f"{self.clock.now() // 1000}.{next(self.numbers):06}"

    def channel_of(self, conversation):
        return f"D{conversation[1:]}" if conversation.startswith("@") else conversation

    async def handle(self, request):
        from slack_sdk.errors import SlackObjectFormationError
        from slack_sdk.web.async_client import AsyncWebClient

        name = request.match_info["method"]
        is_json = request.content_type == "application/json"
        call = {**request.query, **(await request.json() if is_json else await request.post())}
        self.calls.append(name)
        method = name.replace(".", "_")
        try:
            self._authorize(name, request.headers.get("Authorization"))
            assert call.keys() <= inspect.signature(getattr(AsyncWebClient, method)).parameters.keys()
            result = getattr(self, f"_{method}")(call, request)
        except Refusal as refusal:
            return refusal.response
        except (AssertionError, SlackObjectFormationError) as error:
            self.violations.append(f"{name}: {error!r} in {call}")
            return Refusal("invalid_arguments").response
        return web.json_response({"ok": True, **result}, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _authorize(self, name, header):
        token = self.secrets.get("app_token" if name == "apps.connections.open" else "bot_token")
        if header != f"Bearer {token}":
            raise Refusal("invalid_auth")
        if self.revoked:
            raise Refusal("token_revoked")
        if name in NEEDS and NEEDS[name] not in self.scopes:
            raise Refusal("missing_scope", needed=NEEDS[name], provided=",".join(self.scopes))

    def _conversation(self, channel):
        if channel != self.group and channel[1:] not in self.accounts.values():
            raise Refusal("channel_not_found")
        return f"@{channel[1:]}" if channel.startswith("D") else channel

    def _read(self, call):
        assert len(call["text"].encode()) <= 4000, "msg_too_long"
        assert len(json.dumps(call["blocks"], ensure_ascii=False)) <= 13_000, "msg_blocks_too_long"
        return block_kit.read(call)

    def _auth_test(self, *_):
        return {"team": "Acme", "user": "threadwork", "team_id": TEAM, "user_id": BOT_USER, "bot_id": BOT_ID}

    def _apps_connections_open(self, *_):
        self.tickets.add(ticket := str(next(self.numbers)))
        return {"url": f"{self.url.replace('http', 'ws')}/link/?ticket={ticket}"}

    def _conversations_open(self, call, _):
        return {"channel": {"id": f"D{call['users']}"}}

    def _chat_postMessage(self, call, request):
        from slack_sdk.models.metadata import Metadata

        channel, now, fault = call["channel"], self.clock.now(), self.next_fault()
        where, seen = self._conversation(channel), self._read(call)
        assert Metadata(**call["metadata"]).to_dict() == call["metadata"]
        assert now >= self._free_at.get(channel, 0), "too many messages"
        self._free_at[channel] = now + 1000 * (RETRY_AFTER_SECONDS if fault == "throttle" else 1)
        if fault == "throttle":
            raise Refusal("ratelimited", 429, {"Retry-After": str(RETRY_AFTER_SECONDS)})
        message = {"type": "message", "ts": self.timestamp(), "user": BOT_USER, "bot_id": BOT_ID}
        message |= {name: call[name] for name in ("text", "blocks", "thread_ts", "metadata") if name in call}
        roots = [each["ts"] for _, each in self.history if "thread_ts" not in each]
        assert call.get("thread_ts") in (None, *roots), "thread_ts is not that of a thread's first message"
        if fault in (None, "lose", "internal_error"):
            self.history.append((channel, message))
            self.posted.append(Posted(message["ts"], where, reply_to=call.get("thread_ts"), **seen))
        if fault in ("drop", "lose"):
            request.transport.abort()
        if fault is not None:
            raise Refusal("invalid_blocks" if fault == "refuse" else fault)
        return {"channel": channel, "ts": message["ts"], "message": message}

    def _chat_update(self, call, _):
        found = self._find(call)
        assert call["ts"] not in self.streaming, "streaming_state_conflict"
        vars(found).update(self._read(call))
        return {"channel": call["channel"], "ts": call["ts"], "text": call["text"]}

    def _chat_delete(self, call, _):
        self.forget(self._find(call).id)
        return {}

    def _find(self, call):
        for each in self.posted:
            if (each.conversation, each.id) == (self._conversation(call["channel"]), call["ts"]):
                return each
        raise Refusal("message_not_found")

    def _chat_startStream(self, call, request):
        where, fault = self._conversation(call["channel"]), self.next_fault()
        assert call["recipient_team_id"] == TEAM and call["recipient_user_id"] in self.accounts.values()
        if fault == "throttle":
            raise Refusal("ratelimited", 429, {"Retry-After": "60"})
        if fault not in (None, "lose"):
            raise Refusal(fault)
        ts, text = self.timestamp(), call["markdown_text"]
        message = {
            "type": "message",
            "ts": ts,
            "user": BOT_USER,
            "bot_id": BOT_ID,
            "thread_ts": call["thread_ts"],
        }
        self.history.append((call["channel"], message | {"text": text.replace("**", "*")}))
        self.posted.append(Posted(ts, where, "", reply_to=call["thread_ts"]))
        self.streaming.add(ts)
        if fault:
            request.transport.abort()
        return self._chat_appendStream(call | {"ts": ts}, request)

    def _chat_appendStream(self, call, _):
        if call["ts"] not in self.streaming:
            raise Refusal("message_not_in_streaming_state")
        assert 0 < len(call["markdown_text"]) <= 12_000
        message = self._find(call)
        message.text += call["markdown_text"].replace("**", "")
        message.pings = re.findall(r"<[@!]\w+>|@(?:here|channel|everyone)", message.text)
        return {"channel": call["channel"], "ts": call["ts"]}

    def _chat_stopStream(self, call, _):
        if call["ts"] not in self.streaming:
            raise Refusal("message_not_in_streaming_state")
        self.streaming.remove(call["ts"])
        return {}

    def _files_info(self, call, _):
        address = f"{self.elsewhere or self.url}/files-pri/{call['file']}"
        return {"file": {"id": call["file"], "url_private": address, **self.file_details}}

    def _files_getUploadURLExternal(self, call, _):
        self._slots[key := self.store(None)] = (call["filename"], int(call["length"]))
        return {"file_id": key, "upload_url": f"{self.url}/upload/{key}"}

    def _files_completeUploadExternal(self, call, request):
        (file,), where, fault = (
            json.loads(call["files"]),
            self._conversation(call["channel_id"]),
            self.next_fault(),
        )
        (name, length), content = self._slots.pop(file["id"]), self.stored[file["id"]]
        assert len(content) == length and re.fullmatch(r"\d+\.\d+", call.get("thread_ts", "1.1"))
        if fault == "drop":
            request.transport.abort()
        if fault is not None:
            raise Refusal("file_uploads_disabled")
        text, thread = call.get("initial_comment", ""), call.get("thread_ts")
        self.posted.append(Posted(self.timestamp(), where, text, reply_to=thread, file=(name, content)))
        self._shared[file["id"]] = self.posted[-1].id
        return {"files": [file]}

    def _files_delete(self, call, _):
        if fault := self.next_fault():
            raise Refusal(fault)
        if call["file"] not in self._shared:
            raise Refusal("file_deleted")
        self.forget(self._shared.pop(call["file"]))
        return {}

    def _chat_postEphemeral(self, call, _):
        self._conversation(call["channel"])
        seen = self._read(call)
        assert not seen["pings"] and not seen["marked"]
        self.notices[call["user"]].append(seen["text"])
        self.threads_of_notices.append(call.get("thread_ts"))
        return {"message_ts": self.timestamp()}

    def _conversations_history(self, call, _):
        said = [each for channel, each in self.history if channel == call["channel"]]
        latest = {each["thread_ts"]: {"latest_reply": each["ts"]} for each in said if "thread_ts" in each}
        roots = [each | latest.get(each["ts"], {}) for each in reversed(said) if "thread_ts" not in each]
        return _page(roots, call)

    def _conversations_replies(self, call, _):
        said = [each for channel, each in self.history if channel == call["channel"]]
        return _page([each for each in said if each.get("thread_ts", each["ts"]) == call["ts"]], call)

    def _views_open(self, call, _):
        block_kit.check_view(call["view"])
        account, is_fresh = self.triggers.pop(call["trigger_id"], (None, None))
        assert account, "exchanged_trigger_id"
        if not is_fresh:
            raise Refusal("expired_trigger_id")
        self.views[account] = call["view"] | {"id": f"V{next(self.numbers)}", "team_id": TEAM}
        return {"view": self.views[account]}

    def _reactions_add(self, call, _):
        if call["name"] not in EMOJI:
            raise Refusal("invalid_name")
        if (call["timestamp"], call["name"]) in self.reactions:
            raise Refusal("already_reacted")
        self.reactions.append((call["timestamp"], call["name"]))
        return {}

    def _assistant_threads_setStatus(self, call, _):
        self._conversation(call["channel_id"])
        messages = call.get("loading_messages", [])
        assert len(messages) <= 10 and all(0 < len(each) <= 50 for each in messages)
        self.statuses.append((call["thread_ts"], messages[0] if call["status"] else ""))
        return {}


def _page(messages, call):
    oldest, latest = Decimal(call.get("oldest", 0)), Decimal(call.get("latest", "inf"))
    messages = [each for each in messages if oldest < Decimal(each["ts"]) <= latest]
    start = int(call.get("cursor", 0))
    end = start + int(call["limit"])
    if call.get("include_all_metadata") != "1":
        messages = [{name: value for name, value in each.items() if name != "metadata"} for each in messages]
    more = {"response_metadata": {"next_cursor": str(end)}} if end < len(messages) else {}
    return {"messages": messages[start:end], "has_more": bool(more), **more}
