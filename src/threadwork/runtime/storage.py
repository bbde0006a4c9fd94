"""What is stored, for the parts above the runtime."""

from typing import NamedTuple

from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.runs.cache import RunCache
from threadwork.runtime.runs.journal import Journal
from threadwork.runtime.runs.versions import Versions
from threadwork.store.database import Database
from threadwork.workspace.workspaces import Workspaces


class Storage(NamedTuple):
    """The database, the loop that writes it, and its cached readers. Nothing here decides or calls."""

    db: Database
    commits: CommitLoop
    workspaces: Workspaces
    versions: Versions
    runs: RunCache
    journal: Journal
