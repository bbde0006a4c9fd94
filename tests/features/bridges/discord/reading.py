"""Discord's Markdown as its app shows it: the first rule that matches wins, from left to right."""

import re

RULES = re.compile(
    r"""\\(?P<escaped>[^0-9A-Za-z\s])
    |```(?:[\w+.-]+\n)?\n*(?P<block>.+?)\n*```
    |(?P<fence>``?)(?P<code>.*?[^`])(?P=fence)(?!`)
    |\[(?P<label>[^\]]+)\]\(<?https?://[^\s>)]+>?\)
    |<(?P<bracketed>https?://[^\s>]+)>
    |(?P<bare>https?://[^\s<]+[^\s<.,:;"')\]])
    |<@!?(?P<user>\d+)>
    |(?P<token><[#@]&?\d+>|<t:\d+(?::\w)?>|:[a-z_]+:|@everyone|@here)
    |\*\*(?P<bold>(?:\\.|[^\\])+?)\*\*(?!\*)
    |\*(?=\S)(?P<starred>(?:\\.|[^\\*])+?)(?<=\S)\*(?!\*)
    |\b_(?P<underscored>(?:\\.|[^\\_])+?)_\b
    |~~(?P<struck>.+?)~~
    |\|\|(?P<spoiler>.+?)\|\|
    |^(?:\#{1,3}|-\#|>|>>>|\ *[*-]|\ *\d+\.)\ +(?P<line>[^\n]*)""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def read(content, marked):
    """Returns the visible text, and adds each stretch that looks special to `marked`."""

    def shown(found):
        kind, text = found.lastgroup, found[found.lastgroup]
        if kind == "user":
            return f"@{text}"
        if kind not in ("escaped", "bracketed", "bare"):
            text = text if kind in ("block", "code", "token") else read(text, marked)
            marked.append(text)
        return text

    return RULES.sub(shown, content)


def pings(content, allowed):
    """Neither code nor a backslash stops a ping. Without `allowed_mentions`, all are allowed."""
    allowed = allowed or {"parse": ["everyone", "users", "roles"]}
    users = re.findall(r"<@!?(\d+)>", content)
    found = [each for each in users if "users" in allowed["parse"] or each in allowed.get("users", ())]
    found += re.findall(r"<@&\d+>", content) if "roles" in allowed["parse"] else []
    return found + (re.findall("@everyone|@here", content) if "everyone" in allowed["parse"] else [])
