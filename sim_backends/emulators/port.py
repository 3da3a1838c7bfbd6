"""A loopback socket in place of a cable: one client at a time, and bytes with no framing."""

import select
import socket
import threading
from abc import ABC, abstractmethod
from contextlib import suppress

HOST = "127.0.0.1"


class Port(ABC):
    """The instrument's state outlives a connection, as a real one's does."""

    def __init__(self) -> None:
        self._listener = socket.create_server((HOST, 0))
        self.number: int = self._listener.getsockname()[1]
        self._client: socket.socket | None = None
        # Every whole request so far.
        self.transcript: list[str] = []
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._serve, name=type(self).__name__, daemon=True)
        self._thread.start()

    @property
    def url(self) -> str:
        return f"socket://{HOST}:{self.number}"

    @property
    def in_use(self) -> bool:
        return self._client is not None

    def close(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _send(self, text: str) -> None:
        if self._client is not None:
            with suppress(OSError):
                self._client.sendall(text.encode("ascii"))

    def _send_in_pieces(self, text: str) -> None:
        for start in range(0, len(text), 4):
            self._send(text[start : start + 4])
            self._stopped.wait(0.06)

    def _serve(self) -> None:
        with self._listener:
            while not self._stopped.is_set():
                watched = [self._listener] + ([self._client] if self._client else [])
                ready = select.select(watched, [], [], 0.02)[0]
                # The client first, so that one that has just left makes room for the next.
                if self._client in ready:
                    self._read()
                elif ready:
                    self._admit(self._listener.accept()[0])
            self._hang_up()

    def _admit(self, client: socket.socket) -> None:
        if self._client is not None:
            client.close()
            return
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._client = client
        self._connected()

    def _read(self) -> None:
        assert self._client is not None
        data = b""
        with suppress(OSError):
            data = self._client.recv(4096)
        if data:
            self._receive(data.decode("ascii", errors="ignore"))
        else:
            self._hang_up()

    def _hang_up(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None

    def _connected(self) -> None:  # noqa: B027 - most instruments cannot tell
        pass

    @abstractmethod
    def _receive(self, text: str) -> None: ...
