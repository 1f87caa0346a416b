"""gRPC calls to a provider that has shaken hands.

A call is one HTTP/2 request. Each message in either body follows a flag and its length, and the trailers hold the
status. That is all of gRPC that plugins use. grpclib's client is not used, since a large plan that does not wait for a
cloud takes an eighth longer with it.
"""

import asyncio
import ssl
import struct
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import unquote

from google.protobuf.message import DecodeError
from h2.exceptions import H2Error

from walker.plugins.http2 import Connection, Stream
from walker.plugins.wire import CallLost, CallRefused, Message, protocol

_PREFIX = struct.Struct(">?I")
"""Whether a message is compressed, which was not offered, and its length."""
_OK, _UNIMPLEMENTED, _UNAVAILABLE = b"0", b"12", b"14"
_GARBLED = "its reply is not a message of the plugin protocol"


class PluginChannel:
    """If the connection is lost, the next call connects again. No call is ever sent twice."""

    def __init__(
        self, version: int, address: str | tuple[str, int], context: ssl.SSLContext | None, host_name: str | None
    ) -> None:
        """Only a provider that is being debugged has no `context`, and then no `host_name`."""
        self.protocol = protocol(version)
        self._address = address
        self._context = context
        self._host_name = host_name
        self._connection: Connection | None = None
        self._connecting = asyncio.Lock()

    async def connect(self) -> Connection:
        async with self._connecting:
            if self._connection is None or self._connection.failure is not None:
                loop, address, tls, name = asyncio.get_running_loop(), self._address, self._context, self._host_name
                _, self._connection = await (
                    loop.create_unix_connection(Connection, address, ssl=tls, server_hostname=name)
                    if isinstance(address, str)
                    else loop.create_connection(Connection, *address, ssl=tls, server_hostname=name)
                )
            return self._connection

    async def call(
        self, name: str, fields: Mapping[str, object], on_reply: Callable[[Message], object] | None = None
    ) -> Message:
        """The method's reply. With `on_reply` the method streams, each reply goes there, and the last is returned."""
        path, request, reply = self.protocol.methods[name]
        data = request(**fields).SerializeToString()
        try:
            connection = await self.connect()
            stream = await connection.open(self._headers(path))
            try:
                await connection.send(stream, _PREFIX.pack(False, len(data)) + data)
                return await _last_reply(stream, reply, on_reply)
            finally:
                connection.release(stream)
        except DecodeError:
            raise CallRefused(_GARBLED) from None
        except (H2Error, OSError) as error:
            raise CallLost(str(error)) from None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()

    def _headers(self, path: str) -> tuple[tuple[bytes, bytes], ...]:
        return (
            (b":method", b"POST"),
            (b":scheme", b"http" if self._context is None else b"https"),
            (b":path", path.encode()),
            (b":authority", b"localhost"),
            (b"te", b"trailers"),
            (b"content-type", b"application/grpc"),
        )


async def _last_reply(stream: Stream, reply: Message, on_reply: Callable[[Message], object] | None) -> Message:
    last = None
    while True:
        for data in _take_messages(stream.body):
            if on_reply is None and last is not None:
                raise CallRefused("it sent more than one reply")
            last = reply.FromString(data)
            if on_reply is not None:
                on_reply(last)
        if stream.ended:
            break
        stream.changed.clear()
        await stream.changed.wait()
    _check_ending(stream)
    if last is None and on_reply is None:
        raise CallRefused("it sent no reply")
    return last


def _take_messages(body: bytearray) -> Iterator[bytes]:
    """Those that have come whole."""
    while len(body) >= _PREFIX.size:
        compressed, length = _PREFIX.unpack_from(body)
        if compressed:
            raise CallRefused(_GARBLED)
        if len(body) < (end := _PREFIX.size + length):
            return
        data = bytes(memoryview(body)[_PREFIX.size : end])
        del body[:end]
        yield data


def _check_ending(stream: Stream) -> None:
    if stream.failure is not None:
        raise CallLost(stream.failure)
    status = stream.headers.get(b"grpc-status")
    if status is None and (http_status := stream.headers.get(b":status", b"200")) != b"200":
        raise CallRefused(f"it answered with HTTP status {unquote(http_status)}, and not with gRPC")
    if status is None or (status == _OK and stream.body):
        raise CallRefused(_GARBLED)
    if status != _OK:
        reason = unquote(stream.headers.get(b"grpc-message") or b"gRPC status " + status)
        if status == _UNAVAILABLE:
            raise CallLost(reason)
        raise CallRefused(reason, unimplemented=status == _UNIMPLEMENTED)
