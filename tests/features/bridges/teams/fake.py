"""The Bot Connector, Microsoft's login and OneDrive. Each request and card is checked by `schema`."""

import json
import re
from base64 import b64decode
from html import escape, unescape

from aiohttp import web
from features.bridges.fakes import Posted
from features.bridges.teams.issuer import Issuer, rsa_key
from features.bridges.teams.schema import card_faults, model_faults

APP, TENANT = "0a0a0a0a-1111-2222-3333-444444444444", "0b0b0b0b-1111-2222-3333-444444444444"
BOT, CHAT = f"28:{APP}", "19:lunch@thread.v2"
CARD = "application/vnd.microsoft.card.adaptive"
CONSENT, FILE = (f"application/vnd.microsoft.teams.card.file.{each}" for each in ("consent", "info"))
TEAMS_FAULTS = {
    "blocked": (403, "ConversationBlockedByUser"),
    "busy": (412, "PreconditionFailed"),
    "gateway": (502, "ServiceError"),
}


def failure(status, code):
    return web.json_response({"error": {"code": code, "message": "No."}}, status=status)


def mention(account, name):
    return {"type": "mention", "text": f"<at>{name}</at>", "mentioned": {"id": account, "name": name}}


class Teams(Issuer):
    """Its `faults` may also be those of `TEAMS_FAULTS`, or "unnamed": it posts, and gives no id."""

    modes = ({"app_id": APP, "tenant_id": TENANT},)
    accounts = {"ana": "29:1ana", "bo": "29:1bo", "eve": "29:1eve"}
    group = "19:general@thread.tacv2"
    interval_ms = 2000
    takes_any_file = False

    def __init__(self, clock, settings):
        from microsoft_teams import api

        super().__init__(clock, settings)
        self.secrets, self._api, self._roots = {"client_secret": "first~secret-of-the-fake"}, api, {}
        self.regions, self.uploads, self.upload_faults, self._data = [], {}, [], {}

    @property
    def claims(self):
        return {"iss": "https://api.botframework.com", "aud": APP, "serviceurl": f"{self.url}/emea/"}

    def routes(self):
        activities = "/{region}/v3/conversations/{conversation}/activities"
        return [
            web.get("/v1/.well-known/keys", self.keys),
            web.post(f"/{TENANT}/oauth2/v2.0/token", self._token),
            web.post("/{region}/v3/conversations", self._open),
            web.post(activities, self._send),
            web.put(activities + "/{id}", self._update),
            web.delete(activities + "/{id}", self._delete),
            web.get("/download/{key}", self.serve),
            web.put("/upload/{key}", self._upload),
            web.get("/emea/v3/attachments/{key}/views/original", self._image),
        ]

    def renew(self):
        self.revoked, self.secrets = False, {"client_secret": "second~secret-of-the-fake"}
        self.access_token = "access-token-2"

    async def keys(self, _):
        self.key_fetches += 1
        channels = {self.signing_key: ["skype", "msteams"], "webchat": ["webchat"]}
        keys = [rsa_key(name).as_dict(private=False) | {"endorsements": channels[name]} for name in channels]
        return web.json_response({"keys": keys})

    def event(self, account, text, reply_to=None, at=None, **more):
        """`at` is a `Conversation.key`."""
        number, place = str(next(self.numbers)), at or self.group
        if place == self.group:
            root = self._roots[number] = self._roots.get(reply_to, reply_to) or number
            conversation = {"id": f"{place};messageid={root}", "conversationType": "channel"}
        elif place == CHAT:
            conversation = {"id": place, "conversationType": "groupChat"}
        else:
            conversation = {"id": f"a:{account}", "conversationType": "personal"}
        return {
            "type": "message",
            "id": number,
            "channelId": "msteams",
            "serviceUrl": self.claims["serviceurl"],
            "from": {"id": account},
            "recipient": {"id": BOT},
            "conversation": conversation,
            "channelData": {"tenant": {"id": TENANT}},
            "text": escape(text, quote=False),
        } | more

    async def say(self, account, text, /, *, reply_to=None, at=None, **more):
        activity, entities = self.event(account, text, reply_to, at), []
        if text.startswith("/") and at != f"@{account}":
            entities.append(mention(BOT, "Threadwork"))
            activity["text"] = f"<at>Threadwork</at>&nbsp;{activity['text']}\n"
        if reply_to and at:
            entities.append({"type": "quotedReply", "quotedReply": {"messageId": reply_to}})
            activity["text"] = f'<quoted messageId="{reply_to}"/>\r\n{activity["text"]}'
        await self.deliver(activity | {"entities": entities} | more)
        return activity["id"]

    async def attach(self, account, name, content, at=None):
        """In the shape of a personal chat. From a channel, Teams gives a bot only pasted images."""
        info = {"downloadUrl": f"{self.url}/download/{self.store(content)}"}
        kind = "application/vnd.microsoft.teams.file.download.info"
        await self.say(account, "", at=at, attachments=[{"contentType": kind, "name": name, "content": info}])

    async def press(self, account, card, label):
        await self.execute(account, card, card.buttons[label], self._data[card.id, label])

    async def submit(self, account, values):
        card, form = await self.form_of(account)
        action, inputs = (
            form["actions"][0],
            {each["label"]: each["id"] for each in form["body"] if "id" in each},
        )
        typed = {inputs[name]: value for name, value in values.items()}
        await self.execute(account, card, action["verb"], action["data"] | typed)

    async def answer(self, account, card, action, **changes):
        """To a consent card. `changes` are what a changed client would send."""
        name, context = self._data[card.id, action]
        place = {
            "name": name,
            "uploadUrl": changes.get("url", f"{self.url}/upload/{card.id}?tempauth=secret"),
            "contentUrl": f"https://a-my.sharepoint.test/{card.id}",
            "uniqueId": card.id,
            "fileType": name.rpartition(".")[2],
        }
        value = {"type": "fileUpload", "action": action, "context": changes.get("context", context)}
        value |= {"uploadInfo": place} if action == "accept" else {}
        invoke = {"type": "invoke", "name": "fileConsent/invoke", "value": value, "replyToId": card.id}
        await self.deliver(self.event(account, "", at=f"@{account}", **invoke))

    async def repeat(self):
        last = self.last
        await self.deliver(last)
        await self.deliver(last | {"type": "messageUpdate"})
        await self.say(BOT, self.posted[-1].text)

    async def execute(self, account, card, verb, data):
        value = {"action": {"type": "Action.Execute", "verb": verb, "data": data}, "trigger": "manual"}
        invoke = {"type": "invoke", "name": "adaptiveCard/action", "value": value, "replyToId": card.id}
        answer = await self.deliver(self.event(account, "", card.id, card.conversation, **invoke))
        assert answer.keys() == {"statusCode", "type", "value"}
        if answer["type"] == CARD:
            self._check(card_faults(answer["value"]))
            self.forms[account] = card, answer["value"]
        else:
            self.notices[account].append(answer["value"])

    async def _token(self, request):
        form = await request.post()
        self.require(form["scope"] == "https://api.botframework.com/.default", "the wrong scope")
        if self.revoked or (form["client_id"], form["client_secret"]) != (APP, self.secrets["client_secret"]):
            return web.json_response({"error": "invalid_client"}, status=401)
        return web.json_response(
            {"token_type": "Bearer", "access_token": self.access_token, "expires_in": 3599}
        )

    async def _image(self, request):
        return await self.serve(request, self.access_token)

    async def _upload(self, request):
        content = await request.read()
        self.require("Authorization" not in request.headers, "an upload with a token")
        whole = f"bytes 0-{len(content) - 1}/{len(content)}"
        self.require(request.headers["Content-Range"] == whole and request.content_length, "the wrong range")
        if self.upload_faults:
            return web.Response(status=self.upload_faults.pop(0))
        self.uploads[request.match_info["key"]] = content
        return web.json_response({}, status=201)

    async def _open(self, request):
        self.authorise(request)
        body = await request.json()
        self._check(model_faults(self._api.CreateConversationParams, body))
        self.require(body["tenantId"] == TENANT, "no tenant")
        return web.json_response({"id": f"a:{body['members'][0]['id']}"}, status=201)

    async def _send(self, request):
        self.authorise(request)
        self.regions.append(request.match_info["region"])
        place, _, root = request.match_info["conversation"].partition(";messageid=")
        self.require(not root or (place == self.group and self._roots.get(root) == root), "no such thread")
        activity, number = await request.json(), str(next(self.numbers))
        text = re.sub('"data:[^"]*"', "", json.dumps(activity, ensure_ascii=False, separators=(",", ":")))
        if len(text.encode("utf-16-le")) > 100_000:
            return failure(413, "MessageSizeTooBig")
        seen, fault = self._read(activity, number, place), next(iter(self.faults), None)
        self.admit(request, place)
        if fault in TEAMS_FAULTS:
            return failure(*TEAMS_FAULTS[fault])
        self._roots[number] = root or number
        self.posted.append(Posted(number, re.sub("^a:", "@", place), reply_to=root or None, **seen))
        return (
            web.Response(status=202) if fault == "unnamed" else web.json_response({"id": number}, status=201)
        )

    async def _update(self, request):
        self.authorise(request)
        number, place = request.match_info["id"], request.match_info["conversation"]
        self.revise(number, self._read(await request.json(), number, place))
        return web.json_response({"id": number})

    async def _delete(self, request):
        self.authorise(request)
        if not any(each.id == request.match_info["id"] for each in self.posted):
            return web.json_response(
                {"error": {"code": "NotFound", "message": "No such activity"}}, status=404
            )
        self.forget(request.match_info["id"])
        return web.Response()

    def _check(self, faults):
        self.require(not faults, "; ".join(faults))

    def _read(self, activity, number, place):
        self._check(model_faults(self._api.MessageActivityInput, activity, also=["summary"]))
        if "attachments" not in activity:
            return self._read_text(activity)
        (attachment,) = activity["attachments"]
        if attachment["contentType"] != CARD:
            return self._read_file(attachment, activity.get("text", ""), number, place)
        self.require("text" not in activity, "Teams would split it into two messages")
        return self._read_card(attachment["content"], number)

    def _read_text(self, activity):
        self.require(activity["textFormat"] == "xml", "this fake reads no Markdown")
        words = re.sub("<at>.*?</at>|<[^>]*>", "", activity["text"])
        self.require(not re.search(r"[*_~`\[\n]", words), "the Playground would read this as Markdown")
        text = activity["text"].replace("<br>", "\n")
        marked = re.findall(r"(?s)<(strong|em|strike|a|code|pre)\b[^>]*>(.*?)</\1>", text)
        return {
            "text": unescape(re.sub("<[^>]*>", "", text)).replace("\xa0", " "),
            "buttons": {},
            "pings": self._pings(activity.get("entities", ()), text),
            "marked": [unescape(each[1]) for each in marked],
        }

    def _read_card(self, card, number):
        self._check(card_faults(card))
        lines = [each.get("text") or "".join(run["text"] for run in each["inlines"]) for each in card["body"]]
        runs = [run for each in card["body"] for run in each.get("inlines", ())]
        text = "\n".join(lines)
        self._data |= {(number, each["title"]): each["data"] for each in card["actions"]}
        return {
            "text": re.sub("</?at>", "", text),
            "buttons": {each["title"]: each["verb"] for each in card["actions"]},
            "pings": self._pings(card["msteams"]["entities"], text),
            "marked": [run["text"] for run in runs if run.keys() - {"type", "text"}],
        }

    def _read_file(self, attachment, text, number, place):
        kind, name, card = attachment["contentType"], attachment["name"], attachment.get("content")
        if kind.startswith("image/"):
            return {
                "text": text,
                "file": (name, b64decode(attachment["contentUrl"].split(f"{kind};base64,")[1])),
            }
        self.require(place.startswith("a:"), "a file outside a personal chat")
        self._check(
            model_faults({CONSENT: self._api.FileConsentCard, FILE: self._api.FileInfoCard}[kind], card)
        )
        if kind == FILE:
            return {"text": text, "file": (name, self.uploads[card["uniqueId"]])}
        actions = ("accept", "decline")
        self._data |= {(number, each): (name, card[f"{each}Context"]) for each in actions}
        return {"text": f"{name}, {card['sizeInBytes']} bytes", "buttons": dict.fromkeys(actions)}

    def _pings(self, entities, text):
        self.require(all(each["text"] in text for each in entities), "a mention is not in the text")
        return [each["mentioned"]["id"] for each in entities]


FAKE = Teams
