"""A store from before credentials had issuers."""

import msgspec
import pytest
from serving import served

from threadwork.errors import ForbiddenError
from threadwork.workspace.export_verifier import verify


async def test_whoever_left_a_trace_has_used_their_account(by_release, tmp_path):
    said = by_release("issuers")
    token, run = said.split()
    assert verify((tmp_path / "run.json").read_bytes()).run == run
    async with served(tmp_path / "data") as server:
        ana, bo = server.client(), server.client(token)
        for name in ("bo", "cy"):
            with pytest.raises(ForbiddenError, match="has used their account"):
                await ana.tokens.create(name)
        assert (await ana.tokens.create("eve")).issued_by == "ana"
        await bo.tasks.decide(await bo.tasks.of_step(run, "gate"), True)
        export = await ana.audit.export(run)
    assert verify(msgspec.json.encode(export)).status == "succeeded"
    assert [each.issued_by for each in export.decisions] == [None, None]
