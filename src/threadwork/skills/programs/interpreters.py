"""Programs that run an argument as code, programs that run another, and how each reads its options."""

import re
from typing import NamedTuple


class Interpreter(NamedTuple):
    advice: str
    """How to hand it a value safely."""
    code: str = ""
    """The options whose value is code, or names some. Like all here, they are listed with spaces between."""
    valued: str = ""
    """The options whose value is data."""
    loading: str = ""
    """The options whose value is code that runs before the script."""
    paired: str = ""
    """The options that take a name and a value."""
    attached: str = ""
    """The options whose value, if they have one, is the rest of their word."""
    last: str = ""
    """The options after whose value it reads no more of its own."""
    script: slice = slice(0, 1)
    """Which operands are code, or name some, if no option gives it."""
    inline: str = ""
    """The options that make the first operand code, where it would otherwise name a file."""
    permutes: bool = False
    """Options may follow operands."""
    verbs: str = ""
    """Subcommands that may stand before the script."""
    data: str = ""
    """The word after which all is data."""


class Launcher(NamedTuple):
    valued: str = ""
    operands: int = 0
    """How many stand before the program."""
    verbs: str = ""
    """If it has subcommands, those that run a program."""
    code: str = ""
    shell: str = ""
    """The options with which a shell reads the program and its arguments."""


def _from_env(spelling: str) -> str:
    return f'set env = {{VALUE = "{{{{ value }}}}"}}, and read {spelling} in the script'


def _remote(example: str) -> str:
    return (
        "a shell reads all of that command, so read the arguments there as JSON from standard input, or set"
        ' env = {VALUE = "{{ value }}"}'
        f""" and argv = ["bash", "-c", '{example} "PROGRAM ${{VALUE@Q}}"']"""
    )


def _options(code: str) -> Interpreter:
    """A program whose operands are data, and that runs what these options give it."""
    return Interpreter(_from_env("the variable"), code, script=_NONE, permutes=True)


_ALL, _NONE, _REST = slice(0, None), slice(0, 0), slice(1, None)
SHELL = Interpreter(
    _from_env('"$VALUE"') + '; or put "sh", "{{ value }}" after the script, and read "$1"',
    valued="-o +o -O +O",
    loading="--rcfile --init-file",
    inline="-c",
)
POWERSHELL = Interpreter(_from_env("$env:VALUE") + ", or pass the value to a script that -File names")
CMD = Interpreter("cmd reads all of its line as a script, so run the program without it")
_SHELL_OPTION = Interpreter(
    _from_env('"$VALUE"'), "-c --command --session-command --call --run", script=_NONE, permutes=True
)
_NODE = Interpreter(
    _from_env("process.env.VALUE"),
    "-e --eval -pe",
    "-C --conditions --input-type --title --env-file",
    "-r --require --import --loader --experimental-loader --preload",
    inline="-p --print",
    verbs="run eval exec",
)
_EVALUATOR = Interpreter(_from_env("the variable"), "-e -E --eval --print", "-l")
_INTERPRETERS = {
    "sh ash bash dash ksh mksh pdksh posh rbash yash zsh csh tcsh": SHELL,
    "fish nu xonsh elvish": Interpreter(
        _from_env("the variable"), "-c --command --commands", loading="-C --init-command"
    ),
    "python pythonw pypy py ipython micropython jython": Interpreter(
        _from_env('os.environ["VALUE"]') + '; or put "{{ value }}" after the script, and read sys.argv[1]',
        "-c -m",
        "-W -X --check-hash-based-pycs",
        last="-c -m",
    ),
    "node nodejs bun tsx ts-node qjs": _NODE,
    "deno": Interpreter(_from_env('Deno.env.get("VALUE")'), "--eval", script=slice(0, 2)),
    "perl": Interpreter(_from_env("$ENV{VALUE}"), "-e -E", loading="-I -M -m", attached="-i -x -F -C -D"),
    "ruby jruby": Interpreter(_from_env('ENV["VALUE"]'), "-e", "-C -E", "-r -I", attached="-i -x -F -W -K"),
    "php": Interpreter(_from_env('getenv("VALUE")'), "-r -R -f -F", loading="-B -E -d -c -z"),
    "lua luajit": Interpreter(_from_env('os.getenv("VALUE")'), "-e", loading="-l"),
    "r rscript julia groovy scala elixir osascript tclsh octave guile racket": _EVALUATOR,
    "raku ghc bb gnuplot dc": _EVALUATOR,
    "erl": Interpreter(_from_env("the variable"), "-eval", script=_NONE, permutes=True),
    "swipl": Interpreter(_from_env("the variable"), "-g -t", permutes=True),
    "vi vim nvim ex": _options("-c --cmd -S"),
    "emacs emacsclient": _options("--eval -eval -e --execute -l --load --script"),
    "gdb": _options("-ex -iex --ex --eval-command -x --command"),
    "make gmake": _options("-E --eval -f --file"),
    "tar": _options("--to-command --use-compress-program -I --checkpoint-action --rsh-command"),
    "rsync": _options("-e --rsh --rsync-path"),
    "expect": Interpreter(_from_env("$env(VALUE)"), "-c -f"),
    "awk gawk mawk nawk": Interpreter(
        _from_env('ENVIRON["VALUE"]'),
        "-e --source -f --file -E --exec",
        "-v --assign -F --field-separator",
        "-i --include -l --load",
    ),
    "sed gsed": Interpreter(
        "sed takes no variables, so use awk, and " + _from_env('ENVIRON["VALUE"]'),
        "-e --expression -f --file",
        "-l --line-length",
        attached="-i",
        permutes=True,
    ),
    "jq gojq": Interpreter(
        'put "--arg", "value", "{{ value }}" before the filter, and read $value in it',
        "-f --from-file",
        "--indent",
        "-L",
        "--arg --argjson --slurpfile --rawfile",
        permutes=True,
    ),
    "yq": Interpreter(
        _from_env("strenv(VALUE)"),
        "--expression --from-file",
        "-o --output-format -p --input-format -I --indent",
        paired="--arg --argjson",
        permutes=True,
        verbs="e eval ea eval-all",
    ),
    "psql": Interpreter(
        'pass "-v", "value={{ value }}", and read :\'value\' in a file that -f names',
        "-c --command -f --file",
        "-v --set --variable -d -h -p -U -o -F -P -R -L -T",
        script=_NONE,
        permutes=True,
    ),
    "mysql mariadb mongosh mongo": Interpreter(
        "write a Python skill that binds the value as a parameter",
        "-e --execute --eval --init-command",
        "-h -P -u -D -S",
        attached="-p",
        script=_NONE,
        permutes=True,
    ),
    "sqlcmd clickhouse clickhouse-client clickhouse-local": Interpreter(
        "write a Python skill that binds the value as a parameter",
        "-q -Q --query",
        script=_NONE,
        permutes=True,
    ),
    "sqlite duckdb": Interpreter(
        "write a Python skill that binds the value as a parameter",
        valued="-separator -newline -nullvalue",
        loading="-cmd -init",
        script=_REST,
        permutes=True,
    ),
    "ssh autossh": Interpreter(
        _remote("ssh HOST"),
        valued="-B -b -c -D -E -e -i -J -L -l -m -O -P -p -Q -R -S -W -w",
        loading="-o -F -I",
        script=_REST,
        permutes=True,
    ),
    "watch": Interpreter(_remote("watch"), valued="-n --interval", script=_ALL),
    "parallel": Interpreter(
        'put {} in the command, and ":::", "{{ value }}" after it',
        valued="-j --jobs",
        data=":::",
        script=_ALL,
    ),
    "su runuser sg script flock npx nix-shell": _SHELL_OPTION,
    "powershell pwsh": POWERSHELL,
    "cmd": CMD,
}
_CONTAINER_OPTIONS = (
    "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network --net -l"
    " --label -h --hostname -H --host -c --context -f --file -m --memory --cpus --platform --entrypoint"
    " --pull"
    " --add-host --cap-add --cap-drop --device --gpus --restart --security-opt --tmpfs --index --project-name"
)
_LAUNCHERS = {
    "env": Launcher("-u --unset -C --chdir -a --argv0", code="-S --split-string"),
    "sudo": Launcher(
        "-u --user -g --group -C --close-from -D --chdir -p --prompt -R --chroot -r --role -t --type -T -U",
        shell="-s --shell -i --login",
    ),
    "doas": Launcher("-u -C"),
    "nohup setsid busybox command exec unshare tini dumb-init caffeinate toybox systemd-run": Launcher(),
    "nice ionice": Launcher("-n --adjustment -c --class --classdata"),
    "strace ltrace": Launcher("-e -o -p -s -u"),
    "stdbuf": Launcher("-i -o -e"),
    "time": Launcher("-f --format -o --output"),
    "timeout": Launcher("-s --signal -k --kill-after", 1),
    "chroot gosu su-exec taskset chrt": Launcher(operands=1),
    "flock": Launcher("-w --wait --timeout -E --conflict-exit-code", 1, code="-c --command"),
    "runuser": Launcher("-u --user -g --group -G", code="-c --command --session-command"),
    "nsenter": Launcher("-t --target"),
    "sshpass": Launcher("-p -f -d -P"),
    "xargs": Launcher("-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s"),
    "npx uvx bunx": Launcher("-p --package --from --with --python", code="-c --call"),
    "uv poetry pipenv pdm conda mamba micromamba bundle npm pnpm yarn": Launcher(
        "-n --name -p --prefix --python --with --project --directory -C", verbs="run exec", code="--call"
    ),
    "docker podman nerdctl docker-compose": Launcher(_CONTAINER_OPTIONS, 1, "exec run"),
    "kubectl oc": Launcher(
        "-n --namespace -c --container --context --kubeconfig --image --env --restart", 1, "exec run debug"
    ),
}
INTERPRETERS = {name: each for names, each in _INTERPRETERS.items() for name in names.split()}
LAUNCHERS = {name: each for names, each in _LAUNCHERS.items() for name in names.split()}
COMMAND_PLACES = {
    "git": re.compile(
        r"(?: (?:-c|--config) (?:alias\.|core\.(?:sshcommand|pager|editor|fsmonitor)|credential\S*helper)"
        r"| --(?:exec|upload-pack|receive-pack|\w+-filter)[ =]| rebase .*-x )\S*| submodule .*foreach .*"
    ),
    "adb": re.compile(r" (?:shell|exec-out) .*"),
    "tmux": re.compile(
        r" (?:send|send-keys|run|run-shell|new|new-session|neww|new-window)(?: \S+)*(?<! -[stnce]) \S*"
    ),
    "redis-cli": re.compile(r" eval(?:_ro)? \S*"),
}
"""For programs in which a subcommand or a setting makes code of an argument: the arguments up to that one.

They are in lower case, each after a space, with `_` for a space of their own.
"""
_PROGRAM = re.compile(r"(.*?)(?:-?[0-9][0-9.]*[a-z]?)?(?:-dbg|-static)?(?:\.exe)?", re.DOTALL)


def program_name(word: str) -> str:
    """`python` for `/usr/bin/python3.12`."""
    found = _PROGRAM.fullmatch(word.replace("\\", "/").rpartition("/")[2].lower())
    return found[1] if found else word
