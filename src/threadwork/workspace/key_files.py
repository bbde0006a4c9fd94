"""A workspace's two key files, which every machine that shares a store must have."""

import os
from pathlib import Path

from threadwork.errors import StoreError
from threadwork.store.files import write_once


def signing_key_path(folder: Path, workspace_id: str) -> Path:
    return folder / f"{workspace_id}.key"


def make_secrets_key(folder: Path, workspace_id: str) -> None:
    """Left to its first use, each machine would make one of its own."""
    write_once(_secrets_key_path(folder, workspace_id), f"{os.urandom(32).hex()}\n".encode())


def require(folder: Path, workspace_id: str, name: str) -> None:
    for path in (signing_key_path(folder, workspace_id), _secrets_key_path(folder, workspace_id)):
        if not os.access(path, os.R_OK):
            raise StoreError(
                f"the workspace '{name}' has a key that cannot be read at {path}. Every process on one"
                " database needs the same keys/ in its data directory: mount it, or copy it from the data"
                " folder in which the workspace was made. A command can go through a server with --url"
            )


def _secrets_key_path(folder: Path, workspace_id: str) -> Path:
    return folder / f"{workspace_id}.secrets.key"
