import pytest

from threadwork.app.host import DATABASE_NAME, Host, Options
from threadwork.errors import StoreError
from threadwork.runtime.presence import Presence
from threadwork.store.sqlite import Sqlite


async def test_a_store_is_migrated_only_once_the_earlier_release_has_stopped(by_release, tmp_path):
    by_release("issuers")
    folder = tmp_path / "data"
    db, presence = Sqlite(folder / DATABASE_NAME), Presence(folder / "workers", spans_machines=False)
    presence.hold("old")
    db.execute("INSERT INTO workers VALUES ('old', 0, 0)")
    with pytest.raises(StoreError, match="earlier release is running"):
        await Host.open(Options(folder=folder))
    assert db.schema_version() == 1

    presence.release(keep_file=True)
    await (await Host.open(Options(folder=folder))).close()
    assert db.schema_version() > 1
    db.close()
