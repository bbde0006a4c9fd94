import pytest

from threadwork.app.host import DATABASE_NAME, Host, Options
from threadwork.errors import StoreError
from threadwork.runtime.presence import Presence
from threadwork.store import schema
from threadwork.store.sqlite import Sqlite


async def test_a_store_is_migrated_only_once_the_earlier_release_has_stopped(tmp_path, monkeypatch):
    db, presence = Sqlite(tmp_path / DATABASE_NAME), Presence(tmp_path / "workers", spans_machines=False)
    with monkeypatch.context() as patch:
        patch.setattr(schema, "_MIGRATIONS", schema._MIGRATIONS[:1])
        schema.migrate(db)
    presence.hold("old")
    db.execute("INSERT INTO workers VALUES ('old', 0, 0)")
    with pytest.raises(StoreError, match="earlier release is running"):
        await Host.open(Options(folder=tmp_path))
    assert db.schema_version() == 1

    presence.release(keep_file=True)
    await (await Host.open(Options(folder=tmp_path))).close()
    assert db.schema_version() > 1
    db.close()
