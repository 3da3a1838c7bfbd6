"""Calls from a stand-in SDK to its emulator, which may be in another process.

A link file holds a loopback port, and a key that keeps other users of the computer out.
"""

import json
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from pathlib import Path
from typing import Any

from sim_backends.emulators.port import HOST


class Refused(Exception):
    """The emulated instrument would not do it."""


class LinkServer:
    """Each connection gets its own session object, whose `close` is called when it ends."""

    def __init__(self, path: Path, new_session: Callable[[], Any]) -> None:
        self._new_session, self._key = new_session, secrets.token_bytes(16)
        self._listener = Listener((HOST, 0), authkey=self._key)
        self._closing = False
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"port": self._listener.address[1], "key": self._key.hex()}))
        self._thread = threading.Thread(target=self._accept, name=path.name, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        Client(self._listener.address).close()  # Wakes the thread.
        self._thread.join()
        self._listener.close()

    def _accept(self) -> None:
        while True:
            with suppress(AuthenticationError, OSError, EOFError):
                connection = self._listener.accept()
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()
            if self._closing:
                return

    def _serve(self, connection: Any) -> None:
        session = self._new_session()
        try:
            with connection, suppress(OSError, EOFError):
                while True:
                    number, method, arguments = connection.recv()
                    try:
                        result = getattr(session, method)(*arguments)
                    except Refused as refusal:
                        result = refusal
                    connection.send((number, result))
        finally:
            session.close()


class Link:
    def __init__(self, path: Path) -> None:
        address = json.loads(path.read_text())
        self._connection = Client((HOST, address["port"]), authkey=bytes.fromhex(address["key"]))
        self._calls = 0

    def call(self, method: str, *arguments: object) -> Any:
        self._calls += 1
        self._connection.send((self._calls, method, arguments))
        number = 0
        while number != self._calls:  # Ctrl-C may have left an earlier reply unread.
            number, result = self._connection.recv()
        if isinstance(result, Refused):
            raise result
        return result

    def close(self) -> None:
        self._connection.close()
