"""What a program that a skill starts may see of the engine's environment, which holds its credentials."""

import os
import re

_HARMLESS = frozenset({
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LANGUAGE",
    "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
    "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
    "NO_PROXY", "no_proxy",
})  # fmt: skip
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
_USER_AND_PASSWORD = re.compile(r"^(\w+://)?.*@", re.DOTALL)


def harmless_variables() -> dict[str, str]:
    variables = {name: os.environ[name] for name in _HARMLESS if name in os.environ}
    for name in _PROXIES:
        if name in os.environ:
            variables[name] = _USER_AND_PASSWORD.sub(r"\1", os.environ[name])
    return variables
