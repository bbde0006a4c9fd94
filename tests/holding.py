"""A relay in front of PostgreSQL that holds chosen answers, or cuts its connections."""

import select
import socket
import threading
from contextlib import asynccontextmanager, suppress

from waiting import until
from yarl import URL


class Hold:
    def __init__(self, marker, most):
        self.marker, self.most = marker, most
        self.answers = 0
        """Those that PostgreSQL has given, and that wait."""
        self.released = threading.Event()

    async def reached(self, answers=1):
        await until(lambda: self.answers >= answers)


class HoldingRelay:
    def __init__(self, url):
        self._target, self._listener = URL(url), socket.create_server(("127.0.0.1", 0))
        self.url = str(self._target.with_host("127.0.0.1").with_port(self._listener.getsockname()[1]))
        self.connections, self.refuses, self.refusals = 0, False, 0
        self.may_refuse = threading.Event()
        """While it is clear, a refusal is on its way."""
        self.may_refuse.set()
        self._holds, self._lock, self._clients, self._refuses_next = [], threading.Lock(), [], False
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self.may_refuse.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def cut(self):
        """Ends every connection, and refuses the next."""
        self._refuses_next = True
        while self._clients:
            with suppress(OSError):
                self._clients.pop().shutdown(socket.SHUT_RDWR)

    @asynccontextmanager
    async def holding(self, marker, most=1):
        """The answers to the next requests that have this text, as a parameter does."""
        self._holds.append(hold := Hold(marker.encode(), most))
        try:
            yield hold
        finally:
            hold.most = 0
            hold.released.set()

    def _serve(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                if self.refuses or self._refuses_next:
                    self._refuses_next = False
                    self.refusals += 1
                    self.may_refuse.wait()
                    client.close()
                else:
                    self.connections += 1
                    self._clients.append(client)
                    threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _relay(self, client):
        server, hold = socket.create_connection((self._target.host, self._target.port or 5432)), None
        with client, server, suppress(ConnectionError):
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                if source is client:
                    hold = hold or self._hold_for(data)
                elif hold is not None:
                    with self._lock:
                        hold.answers += 1
                    hold.released.wait()
                    hold = None
                (server if source is client else client).sendall(data)

    def _hold_for(self, request):
        with self._lock:
            for hold in self._holds:
                if hold.most and hold.marker in request:
                    hold.most -= 1
                    return hold
        return None
