import pytest
from live import open_site


@pytest.fixture
async def site(tmp_path):
    async with open_site(tmp_path / "data") as site:
        yield site


@pytest.fixture
async def keys(site):
    return await site.member_with_key("cy")


@pytest.fixture
async def cy(site, keys):
    return await site.relay(keys)


@pytest.fixture
def here(site):
    return ["h", site.general]
