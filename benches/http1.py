"""Just enough HTTP/1.1 for both ends of a benchmark. A library would be the bottleneck."""

import asyncio
import re
from typing import cast

LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
CHUNKED = re.compile(rb"\r\ntransfer-encoding: *chunked", re.IGNORECASE)
# Every read goes here. asyncio's own way allocates this much for each read, which in some runs
# makes the process map and unmap memory all the time, and halves its speed.
READ_BUFFER = memoryview(bytearray(256 * 1024))


class Link(asyncio.BufferedProtocol):
    """One connection. Calls `received` with each whole message."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.buffer = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def received(self, head: bytes, body: bytes) -> None:
        raise NotImplementedError

    def get_buffer(self, sizehint: int) -> memoryview:
        return READ_BUFFER

    def buffer_updated(self, nbytes: int) -> None:
        self.buffer += READ_BUFFER[:nbytes]
        while (split := self.buffer.find(b"\r\n\r\n")) >= 0:
            head = bytes(self.buffer[:split])
            found = self.body(head, split + 4)
            if found is None:
                return
            del self.buffer[: found[1]]
            self.received(head, found[0])

    def body(self, head: bytes, start: int) -> tuple[bytes, int] | None:
        """The body and where it ends, once all of it is here."""
        if not CHUNKED.search(head):
            length = LENGTH.search(head)
            end = start + (int(length[1]) if length else 0)
            return (bytes(self.buffer[start:end]), end) if end <= len(self.buffer) else None
        chunks: list[slice] = []
        while (line := self.buffer.find(b"\r\n", start)) >= 0:
            size = int(self.buffer[start:line], 16)
            start = line + size + 4
            if start > len(self.buffer):
                break
            if size == 0:
                return b"".join(self.buffer[chunk] for chunk in chunks), start
            chunks.append(slice(line + 2, start - 2))
        return None
