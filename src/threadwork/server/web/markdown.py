"""People's and skills' text as HTML. Raw HTML stays text, and a link leads only to the web or to mail."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from threadwork.workspace.timeline.mentions import spans

MAX_FORMATTED_CHARACTERS = 20_000
"""Parsing is slow on the worst input, and holds up the event loop. A longer text is shown as it is."""

_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_DIFF_LINES = {"+++": "file", "---": "file", "diff ": "file", "@@": "hunk", "+": "added", "-": "removed"}


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return _SAFE_LINK.match(url.strip()) is not None


@lru_cache(maxsize=1024)
def _formatted(text: str, mentions: tuple[str, ...]) -> Markup:
    html = Markup(_PARSER.render(text, {"mentions": mentions}))
    # Such as a lone `#`, or an empty link: what was typed never shows as nothing.
    return html if html.striptags() or not text.strip() else Markup("<p>{}</p>").format(text)


def render(text: str, mentions: tuple[str, ...] = ()) -> Markup:
    if len(text) > MAX_FORMATTED_CHARACTERS:
        return Markup("<pre>{}</pre>").format(text)
    return _formatted(text, mentions)


def render_diff(text: str) -> Markup:
    lines = (
        (next((look for start, look in _DIFF_LINES.items() if line.startswith(start)), "same"), line)
        for line in text.removesuffix("\n").split("\n")
    )
    spans = "".join(f'<span class="{look}">{escape(line)}\n</span>' for look, line in lines)
    return Markup(f'<pre class="diff">{spans}</pre>')


def _text(_: Any, tokens: Sequence[Token], at: int, __: Any, env: dict[str, Any]) -> str:
    text, html, done = tokens[at].content, [], 0
    is_address = at > 0 and tokens[at - 1].type == "link_open" and tokens[at - 1].info == "auto"
    for start, end in spans(text, env["mentions"]) if env["mentions"] and not is_address else ():
        if start >= done:
            html.append(f'{escape(text[done:start])}<span class="mention">{escape(text[start:end])}</span>')
            done = end
    return f"{''.join(html)}{escape(text[done:])}"


def _fence(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    token = tokens[at]
    return (
        str(render_diff(token.content))
        if token.info.strip() == "diff"
        else f"<pre>{escape(token.content)}</pre>"
    )


def _link(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    address = escape(tokens[at].attrs["href"])
    label = address if tokens[at + 1].type == "link_close" else ""
    return f'<a href="{address}" rel="noopener noreferrer nofollow" target="_blank">{label}'


def _cell(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    """The parser aligns with a `style`, which the content security policy forbids."""
    token = tokens[at]
    return f'<{token.tag} class="{escape(str(token.attrs.get("style", "")).removeprefix("text-align:"))}">'


def _parser() -> MarkdownIt:
    # An image would tell its host who has read a message, so it is left as a link.
    parser = _Parser("js-default", {"html": False, "breaks": True, "linkify": True, "maxNesting": 20})
    parser.disable("image")
    parser.disable("reference")  # Or a line such as `[todo]: http://example.com` would vanish.
    parser.linkify.set({"fuzzy_link": False})  # type: ignore[union-attr]  # Or `setup.py` would be a site.
    for name, rule in {
        "text": _text,
        "fence": _fence,
        "link_open": _link,
        "th_open": _cell,
        "td_open": _cell,
    }.items():
        parser.add_render_rule(name, rule)
    # It takes the focus, so that the keyboard can scroll a wide table.
    parser.add_render_rule("table_open", lambda *_: '<div class="table" tabindex="0"><table>')
    parser.add_render_rule("table_close", lambda *_: "</table></div>")
    # A message's headings are no part of the page's outline.
    parser.add_render_rule("heading_open", lambda *_: '<p class="heading">')
    parser.add_render_rule("heading_close", lambda *_: "</p>")
    return parser


_PARSER = _parser()
