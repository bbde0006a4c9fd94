"""People in Google Chat. Each event that they cause, and each answer to it, must fit the schema."""

import html
import json
import re

from features.bridges.fakes import until
from features.bridges.googlechat import schema
from features.bridges.googlechat.accounts import PROJECT
from features.bridges.googlechat.api import ChatApi

APP = {"name": "users/9000", "displayName": "Threadwork", "type": "BOT"}
PAYLOADS = {
    "MESSAGE": "messagePayload",
    "CARD_CLICKED": "buttonClickedPayload",
    "ADDED_TO_SPACE": "addedToSpacePayload",
    "REMOVED_FROM_SPACE": "removedFromSpacePayload",
}


def mention(user):
    return {"type": "USER_MENTION", "userMention": {"type": "MENTION", "user": user}}


def as_add_on(event):
    payload = dict(event)
    kind, common = payload.pop("type"), payload.pop("common", {})
    chat = {name: payload.pop(name) for name in ("user", "eventTime")}
    if kind == "ADDED_TO_SPACE":
        payload.pop("message", None)
    name = "appCommandPayload" if "appCommandMetadata" in payload else PAYLOADS[kind]
    return {"commonEventObject": {"hostApp": "CHAT"} | common, "chat": chat | {name: payload}}


class GoogleChat(ChatApi):
    modes = ({"project_number": PROJECT}, {"project_number": PROJECT, "mode": "project_number"})
    accounts = {"ana": "1001", "bo": "1002", "eve": "1003"}
    group = "AAAAgeneral"

    def __init__(self, clock, settings):
        super().__init__(clock, settings)
        self.dialogs, self.last = {}, None
        """By account: the widgets of the one that is open."""

    @property
    def secrets(self):
        return {"service_account": self.google.key_file()}

    def renew(self):
        self.revoked, self.google.key_id, self.google.access_token = False, "two", "access-token-2"

    def event(self, account, kind, space=None, **more):
        return {
            "type": kind,
            "eventTime": f"2030-01-01T00:00:00.{next(self.numbers):06}Z",
            "user": {"name": f"users/{account}", "type": "HUMAN"},
            "space": self.space(space or self.group),
        } | more

    def saying(self, account, text, *, reply_to=None, direct=False, annotations=(), **more):
        """In a space it mentions the app, or Chat would not send it."""
        space = f"dm-{account}" if direct else self.group
        message = self.new_message(space, reply_to and reply_to.partition(".")[0])
        if direct:
            message |= {"text": text, "argumentText": text, "annotations": [*annotations]}
        else:
            notes = [mention(APP), *annotations]
            message |= {"text": f"@Threadwork {text}", "argumentText": f" {text}", "annotations": notes}
        return self.event(account, "MESSAGE", space, message=message | more)

    def shaped(self, event):
        assert schema.faults("DeprecatedEvent", event) == []
        if self.is_add_on:
            event = as_add_on(event)
            assert schema.faults("AddOnEvent", event) == []
        return event

    async def post(self, body, token):
        headers = {"Authorization": f"Bearer {token}"}
        async with self.http.post(self.webhook_url, json=body, headers=headers) as response:
            return response.status, await response.read()

    async def deliver(self, event):
        self.last = event
        status, body = await self.post(self.shaped(event), self.google.token())
        assert status == 200, body
        answer = json.loads(body)
        assert schema.faults("AddOnAnswer" if self.is_add_on else "Message", answer, is_request=True) == []
        return answer

    async def say(self, account, text, **more):
        event = self.saying(account, text, **more)
        assert await self.deliver(event) == {}
        return event["message"]["name"].rpartition("/")[2]

    async def attach(self, account, name, content):
        file = {"contentName": name, "attachmentDataRef": {"resourceName": self.store(content)}}
        await self.say(account, "", attachment=[file])

    async def forge(self, account, text):
        return (await self.post(self.shaped(self.saying(account, text)), self.google.token(signer="second")))[
            0
        ]

    async def repeat(self):
        event = self.last
        await self.deliver(event)
        await self.deliver(event | {"type": "ADDED_TO_SPACE"})

    async def press(self, account, card, label):
        space = re.sub("^@", "dm-", card.conversation)
        message = {"name": f"spaces/{space}/messages/{card.id}", "sender": APP}
        common = {"parameters": {"data": card.buttons[label]}}
        await self.click(account, "REQUEST_DIALOG", common, space=space, message=message)
        assert account in self.dialogs, "the dialog that opened got no card"

    async def submit(self, account, values):
        """What is not given stays as the dialog shows it."""
        await until(lambda: account in self.dialogs)
        shown = self.inputs(account)
        assert values.keys() <= shown.keys()
        (action,) = self.buttons(self.dialogs[account][-1]).values()
        parameters = {each["key"]: each["value"] for each in action.get("parameters", ())}
        typed = {name: {"stringInputs": {"value": [text]}} for name, text in (shown | values).items() if text}
        await self.click(account, "SUBMIT_DIALOG", {"parameters": parameters, "formInputs": typed})

    def inputs(self, account):
        found = {}
        for widget in self.dialogs[account]:
            if text := widget.get("textInput"):
                found[text["name"]] = text.get("value", "")
            if menu := widget.get("selectionInput"):
                assert len(menu["items"]) <= 100
                found[menu["name"]] = "".join(each["value"] for each in menu["items"] if each.get("selected"))
        return found

    async def click(self, account, kind, common, **more):
        event = self.event(account, "CARD_CLICKED", isDialogEvent=True, dialogEventType=kind, **more)
        card, notice = self._dialog(await self.deliver(event | {"common": common}))
        self.notices[account] += filter(None, [notice])
        self.dialogs.pop(account, None)
        if card:
            self.dialogs[account] = widgets = card["sections"][0]["widgets"]
            for text in (each["textParagraph"]["text"] for each in widgets if "textParagraph" in each):
                self.notices[account].append(html.unescape(re.sub("<.*?>", "", text.replace("<br>", "\n"))))

    def _dialog(self, answer):
        """The card that it shows, or else the notice with which it closes."""
        if self.is_add_on:
            (navigation,) = answer["action"]["navigations"]
            return navigation.get("pushCard"), answer["action"].get("notification", {}).get("text")
        assert answer["actionResponse"]["type"] == "DIALOG"
        action = answer["actionResponse"]["dialogAction"]
        if "dialog" in action:
            return action["dialog"]["body"], None
        assert action["actionStatus"]["statusCode"] == "OK"
        return None, action["actionStatus"].get("userFacingMessage")


FAKE = GoogleChat
