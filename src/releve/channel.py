"""JSON messages that carry descriptors, over a Unix stream socket. The three processes talk through these."""

import json
import os
import socket
import struct
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

Message = dict[str, Any]

_BATCH = 250  # the kernel passes at most 253 descriptors at once
_HEADER = struct.Struct("!IH")  # the length of the JSON, and how many descriptors come with it


class Channel:
    """One end of a blocking socket. Any thread may send; one thread, or one event loop's reader, receives."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._sending = threading.Lock()
        self._bytes = bytearray()
        self._descriptors: deque[int] = deque()

    def send(self, message: Message, descriptors: Sequence[int] = ()) -> None:
        """The peer gets copies of the descriptors; ours stay open."""
        body = json.dumps(message).encode()
        frame = _HEADER.pack(len(body), len(descriptors)) + body
        batches = [descriptors[first : first + _BATCH] for first in range(0, len(descriptors), _BATCH)]
        with self._sending:
            for index, batch in enumerate(batches):  # each rides on one byte
                socket.send_fds(self.socket, [frame[index : index + 1]], batch)
            self.socket.sendall(frame[len(batches) :])

    def watch(self, add_reader: Callable[[int, Callable[[], None]], object], on_readable: Callable[[], None]) -> None:
        """uvloop makes what it watches non-blocking, and a long message or a burst would then be cut short."""
        add_reader(self.socket.fileno(), on_readable)
        self.socket.setblocking(True)

    def receive(self) -> list[tuple[Message, list[int]]]:
        """Read once, and return the messages that this completes. Raises EOFError when the peer has gone."""
        try:
            data, descriptors, _, _ = socket.recv_fds(self.socket, 1 << 16, _BATCH)
        except ConnectionResetError:
            raise EOFError from None
        if not data:
            raise EOFError
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        self._bytes += data
        self._descriptors += descriptors

        messages = []
        while len(self._bytes) >= _HEADER.size:
            length, count = _HEADER.unpack_from(self._bytes)
            end = _HEADER.size + length
            if len(self._bytes) < end:
                break
            message = json.loads(self._bytes[_HEADER.size : end])
            messages.append((message, [self._descriptors.popleft() for _ in range(count)]))
            del self._bytes[:end]
        return messages

    def next_message(self) -> tuple[Message, list[int]]:
        """For a peer that says one thing and then waits."""
        while not (messages := self.receive()):
            pass
        [message] = messages
        return message

    def close(self) -> None:
        self.socket.close()
        while self._descriptors:
            os.close(self._descriptors.pop())
