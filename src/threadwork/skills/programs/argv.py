"""Keeps the values in a command's arguments from becoming code, a program or an option."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, NoReturn

from threadwork.skills.base import PermanentError, SettingError
from threadwork.skills.programs.interpreters import (
    CMD,
    COMMAND_PLACES,
    INTERPRETERS,
    LAUNCHERS,
    POWERSHELL,
    SHELL,
    Interpreter,
    Launcher,
    program_name,
)

_VALUE = "\0"
"""Stands for a template. No argument can hold it."""
_TEMPLATE = re.compile(r"""\{\{\s*(?:"([^"\\]*)"|'([^'\\]*)')\s*\}\}|\{\{.*?\}\}""", re.DOTALL)
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")
_NEGATIVE = re.compile(r"-[0-9.]")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_POWERSHELL_VALUED = re.compile(r"-(ex\w*|ep|w\w*|inp\w*|if|o\w*|conf\w*|settings\w*)")


class _Part(NamedTuple):
    """An option with its value, or with no option an operand."""

    option: str
    value: str
    at: int
    """The place of the value."""


class Argv:
    def __init__(self, written: Sequence[str]) -> None:
        """Raises `SettingError`."""
        self._words = [_TEMPLATE.sub(_outline, text) for text in written]
        self._program_at = 0
        """The place of the program that runs in the end, behind those that only start it."""
        if any(_VALUE in word for word in self._words):
            self._check()

    def require_no_option(self, filled: Sequence[str]) -> None:
        """Raises `PermanentError` if a value made an option of its argument."""
        for at, (word, entry) in enumerate(zip(self._words, filled, strict=True)):
            if word == "--" and at > self._program_at:
                return
            chosen = word.startswith(f"-{_VALUE}") and not _NEGATIVE.match(entry)
            if chosen or (entry.startswith("-") and not word.startswith("-")):
                raise PermanentError(
                    f"argv[{at}] would start with '-', and {filled[self._program_at]} could take it for an"
                    ' option; put "--" before it in argv, or write it as "--option={{ value }}"'
                )

    def _check(self) -> None:
        words, at = self._words, 0
        while at < len(words):
            self._check_program(at)
            self._program_at = at
            launcher = LAUNCHERS.get(program_name(words[at]))
            at = len(words) if launcher is None else self._launched(launcher, at)
        # Any program may start another, so a script is looked for behind every word.
        for at, word in enumerate(words):
            if word in _FIND_ACTIONS and at + 1 < len(words):
                self._check_program(at + 1)
            name = program_name(word.removeprefix("--entrypoint="))
            if (interpreter := INTERPRETERS.get(name)) is not None:
                runs = at == self._program_at or (at > 0 and words[at - 1] in _FIND_ACTIONS)
                self._check_script(interpreter, at, runs)
            elif name in COMMAND_PLACES:
                self._check_commands(COMMAND_PLACES[name], at)
        for at, word in enumerate(words):
            if word == "--" and at > self._program_at:
                break
            if word.startswith("--") and _VALUE in word.partition("=")[0]:
                advice = 'write "--option={{ value }}", or make a skill for each option'
                raise SettingError("argv", f"in argv[{at}], a value would choose the option; {advice}")

    def _check_program(self, at: int) -> None:
        if _VALUE in self._words[at]:
            raise SettingError(
                "argv",
                f"argv[{at}] is the program's name, which cannot be a template;"
                ' make a skill for each program. For the value of an option, write "--option={{ value }}"',
            )

    def _launched(self, launcher: Launcher, start: int) -> int:
        """The place of the program that it starts, or the end."""
        words, verbs, operands = self._words, launcher.verbs.split(), launcher.operands
        code, shell = launcher.code.split(), launcher.shell.split()
        for option, value, at in _parts(words, start + 1, [*launcher.valued.split(), *code]):
            if option in code or option in shell:
                for later in range(at, len(words)):
                    self._require_fixed(later, start, SHELL)
                break
            if option or _ASSIGNMENT.match(value):
                continue
            if verbs:
                if value in verbs:
                    verbs = []
                elif value not in ("compose", "container"):
                    break
            elif operands:
                operands -= 1
                # An image's own program takes what follows, unless that is plainly another.
                following = words[at + 1] if at + 1 < len(words) else ""
                if launcher.verbs and "exec" not in words[start:at] and following.startswith(_VALUE):
                    break
            else:
                return at
        return len(words)

    def _check_commands(self, places: re.Pattern[str], start: int) -> None:
        line, ending = "", re.compile(rf"(?:{places.pattern})\Z")
        for at in range(start + 1, len(self._words)):
            line += " " + re.sub(r"\s", "_", self._words[at].lower())
            if _VALUE in self._words[at] and ending.search(line):
                _refuse(at, self._words[start], "run a script that takes the value as data")

    def _check_script(self, interpreter: Interpreter, start: int, runs: bool) -> None:
        """Unless it surely `runs`, the word may name a package or a host, and only its options can tell."""
        places: Iterable[int]
        if interpreter in (POWERSHELL, CMD):
            places = self._windows_script(interpreter, start, runs)
        else:
            places = self._script(interpreter, start, runs)
        for at in places:
            self._require_fixed(at, start, interpreter)

    def _script(self, interpreter: Interpreter, start: int, runs: bool) -> Iterator[int]:
        words = self._words
        if interpreter.data and interpreter.data in words[start:]:
            words = words[: words.index(interpreter.data, start)]
        code, loading = interpreter.code.split(), interpreter.loading.split()
        valued = [*code, *loading, *interpreter.valued.split()]
        operands: list[int] = []
        given = inline = False
        # A container's image stands between its entry point and that one's arguments.
        apart = any(word.startswith("--entrypoint") for word in words[max(start - 1, 0) : start + 1])
        parts = _parts(words, start + 1, valued, interpreter.attached.split(), interpreter.paired.split())
        for option, value, at in parts:
            if option in code or (runs and option in loading):
                given = given or option in code
                yield at
            elif _VALUE in words[at] and option and option in interpreter.inline.split():  # `-c{{ a }}`
                yield at
            if option and option in interpreter.last.split():
                return
            inline = inline or option in interpreter.inline.split()
            if option or (apart and not inline) or _may_be_an_options_value(words, at, value):
                continue
            if not operands and value in interpreter.verbs.split():
                continue
            operands.append(at)
            if not interpreter.permutes and len(operands) == interpreter.script.stop:
                break
        if not given and (runs or inline):
            script = operands[interpreter.script]
            # What follows the start of a command belongs to it, however much it looks like an option.
            yield from range(script[0], len(words)) if script and interpreter.script.stop is None else script

    def _windows_script(self, interpreter: Interpreter, start: int, runs: bool) -> range:
        """Both join all that follows into one script, unless PowerShell is given a file."""
        words = [word.lower() for word in self._words]
        for at in range(start + 1, len(words)):
            word = words[at].replace("/", "-", 1) if words[at].startswith("/") else words[at]
            word = word[1:] if word.startswith("--") else word
            if interpreter is CMD:
                if word[:2] in ("-c", "-k"):
                    return range(at, len(words))
            elif len(word) > 1 and "-file".startswith(word):
                return range(at, min(at + 2, len(words)))
            elif word in ("-cwa", "-commandwithargs", "-ec") or (
                len(word) > 1 and ("-command".startswith(word) or "-encodedcommand".startswith(word))
            ):
                return range(at, len(words))
            elif not word.startswith("-") and not _POWERSHELL_VALUED.fullmatch(words[at - 1]):
                # pwsh takes its first operand for a file, and Windows PowerShell for a command.
                end = at + 1 if program_name(words[start]) == "pwsh" else len(words)
                return range(at, end if runs else at)
        return range(0)

    def _require_fixed(self, at: int, program_at: int, interpreter: Interpreter) -> None:
        if _VALUE in self._words[at]:
            _refuse(at, self._words[program_at], interpreter.advice)


def _refuse(at: int, program: str, advice: str) -> NoReturn:
    raise SettingError(
        "argv",
        f"argv[{at}] is code for {program}, or names some, so a template in it would let a value run as a"
        f" command; {advice}",
    )


def _outline(template: re.Match[str]) -> str:
    """One that holds only a text, as `{{ '{{' }}` does, is the author's own."""
    return _VALUE if template.lastindex is None else template[template.lastindex]


def _may_be_an_options_value(words: Sequence[str], at: int, word: str) -> bool:
    """A bare word between a long option that is not listed and another option."""
    before, after = words[at - 1], words[at + 1] if at + 1 < len(words) else ""
    unlisted = before.startswith("--") and len(before) > 2 and "=" not in before
    return unlisted and after.startswith("-") and bool(re.fullmatch(r"[\w-]+", word))


def _parts(
    words: Sequence[str],
    start: int,
    valued: Sequence[str],
    attached: Sequence[str] = (),
    paired: Sequence[str] = (),
) -> Iterator[_Part]:
    """As `getopt_long` reads them."""
    places, reads_options = iter(range(start, len(words))), True
    for at in places:
        word = words[at]
        name, equals, value = word.partition("=")
        if reads_options and word in ("--", "-"):
            reads_options = word != "--"
        elif not reads_options or not (word.startswith("-") or re.fullmatch(r"\+[A-Za-z]+", word)):
            yield _Part("", word, at)
        elif word in paired:
            next(places, None), next(places, None)
        elif word.startswith("--") or name in valued:
            at = next(places, at) if name in valued and not equals else at
            yield _Part(name, value if equals else words[at], at)
        else:
            for end, letter in enumerate(word[1:], 2):
                option = word[0] + letter
                if option in valued and end == len(word):
                    at = next(places, at)
                yield _Part(option, words[at], at)
                if option in valued or option in attached:
                    break
