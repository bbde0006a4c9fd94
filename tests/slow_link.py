"""A network link to a server on this machine, which is slow and can lose answers."""

import asyncio
from contextlib import asynccontextmanager, suppress


class Link:
    """While `loses`, a POST reaches the server, and its connection is cut when the answer begins."""

    def __init__(self, port, round_trip_seconds):
        self._port, self._delay = port, round_trip_seconds / 2
        self.url, self.loses, self.connections = "", False, set()

    async def carry(self, from_client, to_client):
        self.connections.add(asyncio.current_task())
        doomed = False

        def up(data):
            nonlocal doomed
            doomed = doomed or (self.loses and data.startswith(b"POST "))
            return data

        try:
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(
                self._pass(from_client, to_server, up),
                self._pass(from_server, to_client, lambda data: b"" if doomed else data),
            )
        except (OSError, asyncio.CancelledError):
            to_client.close()
        finally:
            self.connections.discard(asyncio.current_task())

    async def _pass(self, reader, writer, through):
        loop = asyncio.get_running_loop()
        try:
            with suppress(OSError):
                while data := through(await reader.read(1 << 16)):
                    loop.call_later(self._delay, lambda data=data: writer.is_closing() or writer.write(data))
            await asyncio.sleep(self._delay)
        finally:
            writer.close()


@asynccontextmanager
async def slow_link(url, round_trip_seconds):
    link = Link(int(url.rpartition(":")[2]), round_trip_seconds)
    listener = await asyncio.start_server(link.carry, "127.0.0.1", 0)
    link.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    try:
        yield link
    finally:
        listener.close()
        for each in link.connections:
            each.cancel()
        await asyncio.gather(*link.connections, return_exceptions=True)
