"""No value in a command's arguments becomes code, a program or an option."""

import shlex

import pytest

from threadwork.errors import ConfigError
from threadwork.skills.base import PermanentError, SettingError
from threadwork.skills.programs.argv import Argv


def argv(line):
    return [word.replace("@", "{{ v }}") for word in shlex.split(line)]


@pytest.mark.parametrize("line", [
    "sh -c 'echo @'", "/bin/bash -lc @", "bash -euo pipefail -c 'a @'", "bash -c -x -- 'a @'", "zsh +x -c @",
    "bash --noprofile --norc -c @", "fish -c true -c @", "fish --command=@", "sh @", "bash scripts/@.sh",
    "env A=1 sh -c @", "env -i -u B bash -c @", "env -S 'echo @'", "env @", "env A=1 @ x", "busybox sh -c @",
    "sudo -u app sh -c @", "sudo -u app @", "sudo -i echo @", "su - app -c @", "timeout 5 nice -n 3 @",
    "flock /lock -c @", "xargs -I % sh -c @", "find . -exec sh -c @ ;", "find . -exec @ ;", "watch ls @",
    "ssh host echo @", "ssh -p 22 host -- ls -l @", "ssh host grep -e @", "ssh -o ProxyCommand=@ host ls",
    "sshpass -f p ssh host 'a @'", "ssh host sh -c 'echo \"$1\"' sh @", "python3.12 -Ic @", "python -c'x=@'",
    "python -W ignore -c @", "python -m @", "uv run python -c @", "Python.EXE -c @", "node -e @",
    "node --eval=@", "node -pe @", "node --stack-size 900 -e @", "node -r @ a.js", "deno eval @",
    "perl -ne @", "perl -pi.bak -e @", "perl -e 1 -e @", "perl -M@ a.pl", "ruby -e @", "php -r @",
    "Rscript -e @", "osascript -e @", "awk -F , '/@/'", "sed -n s/a/@/ f", "sed -i -e @ f", "jq -r .@",
    "psql db -c @", "mysql -e @", "sqlite3 a.db 'select @'", "powershell -NoProfile -Command Write-Host @",
    "powershell Write-Host @", "pwsh -ExecutionPolicy Bypass -c @", "pwsh -File @", "cmd.exe /C echo @",
    "docker exec -it -u app web sh -c @", "docker exec web @", "docker compose run --rm web bash -lc @",
    "docker run --entrypoint sh image -c @", "docker run --entrypoint=/bin/sh image -c @",
    "kubectl -n a exec pod -- sh -c @", "kubectl exec pod -- @", "some-wrapper --flag sh -c @", "ls --@",
    "node -p -e @", "node --print --eval @", "node -p @", "node --print=@", "bun eval @", "sh -c@",
    "python3.11-dbg -c @", "bash-static -c @", "strace -f awk @", "systemd-run ssh host @", "yq .@ f",
    "yq eval -o json .@ f", "parallel 'gzip @' ::: a", "git -c 'alias.x=!echo @' x",
    "git rebase --exec 'a @'",
    "git submodule foreach git checkout @", "tmux new -d -s a 'echo @'", "adb shell ls @",
    "redis-cli EVAL @ 0",
    "vim f -c @", "emacs --batch --eval @", "gdb -ex @", "make --eval=@", "tar -x --to-command=@",
    "rsync -e @",
    "sqlcmd -Q @", "clickhouse-client --query @", "gnuplot -e @", "erl -noshell -eval @",
])  # fmt: skip
def test_a_template_that_could_run_is_refused(line):
    with pytest.raises(SettingError, match=r"argv\[\d+\]"):
        Argv(argv(line))


@pytest.mark.parametrize("line", [
    "sh -c 'echo \"$1\"' sh @", "bash -lc 'echo \"$0\"' @", "bash run.sh -c @", "python -c pass @",
    "python -c pass -c @", "python tool.py -c @", "python -u -m tool -c @", "node a.js -e @", "perl -e 1 @",
    "env A=@ tool @", "sudo -u @ tool @", "sudo apt install python3 @", "timeout @ tool", "grep -c @ f",
    "grep -e @", "ssh @ uptime", "ssh -p @ -i @ host uptime", "awk -v a=@ '{print a}' @", "sed -n 1p @",
    "jq --arg a @ '.[$a]' @", "jq -r . @", "psql -v a=@ -f q.sql @", "sqlite3 @ .dump", "pwsh -File a.ps1 @",
    "docker exec @ ls @", "docker run --rm -e A=@ image:@ @", "docker logs @", "kubectl drain node @",
    "kubectl exec @ -- ls @", "npm run build -- @", "git log --author=@", "find . -mtime -@", "ls -- --@",
    "sh -c \"docker ps --format '{{ '{{' }}.ID}}'\" sh @", "uv run tool.py @", "npx prettier @",
    "node -p process.argv[1] @", "bun run a.ts @", "yq eval .a @", "parallel gzip {} ::: @",
    "tmux new -d -s @ top",
    "git -c user.name=@ commit -m @", "git commit -m 'a --exec @'",
    "redis-cli eval 'return 1' 1 @", "make A=@",
    "tar -czf @ -C @ .", "rsync -av -e ssh @ @", "adb -s @ shell ls", "vim @",
])  # fmt: skip
def test_a_template_that_stays_data_is_taken(line):
    written = argv(line)
    Argv(written).require_no_option([word.replace("{{ v }}", "7") for word in written])


@pytest.mark.parametrize(
    ("line", "value"),
    [("rm @", "-r"), ("rm -@", "r"), ("sudo -- rm @", "-r"), ("kubectl exec p -- rm @", "-r")],
)
def test_a_value_does_not_become_an_option(line, value):
    written = argv(line)
    with pytest.raises(PermanentError, match="could take it for an option"):
        Argv(written).require_no_option([word.replace("{{ v }}", value) for word in written])


def test_the_refusal_gives_the_safe_spelling(command):
    with pytest.raises(ConfigError, match=r'argv\[2\] is code for sh.*VALUE = "\{\{ value \}\}".*"\$VALUE"'):
        command("sh", "-c", "echo {{ text }} >> notes")
