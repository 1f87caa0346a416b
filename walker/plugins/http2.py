"""An HTTP/2 client connection under asyncio. The `h2` library speaks the protocol, and this moves its bytes."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error, TooManyStreamsError
from h2.settings import SettingCodes

from walker.plugins.header_codecs import RememberingDecoder, RememberingEncoder

_WINDOW = 4 << 20
"""How much the server may send before it must wait to hear that it was received."""
_CONFIGURATION = H2Configuration(
    validate_inbound_headers=False,
    validate_outbound_headers=False,
    normalize_inbound_headers=False,
    normalize_outbound_headers=False,
)
"""The headers that are sent are fixed, and only a status is read from those that come, so checks would be wasted."""


class Stream:
    """One request, and as much of its response as has come."""

    __slots__ = ("body", "changed", "ended", "failure", "headers", "id", "sent")

    def __init__(self, id: int) -> None:
        self.id = id
        self.sent = False
        self.headers: dict[bytes, bytes] = {}
        """The response's headers and trailers together."""
        self.body = bytearray()
        self.ended = False
        self.failure: str | None = None
        """Why it ended before the response was whole."""
        self.changed = asyncio.Event()

    def end(self, failure: str | None = None) -> None:
        """The first ending stands, so a whole response outlives its connection."""
        if not self.ended:
            self.ended, self.failure = True, failure
            self.changed.set()


class Connection(asyncio.Protocol):
    """Whoever has it `open` a stream must `send` the body next, and `release` the stream in the end."""

    def __init__(self) -> None:
        self.failure: str | None = None
        """Why it can no longer be used."""
        self._h2 = H2Connection(_CONFIGURATION)
        self._h2.encoder, self._h2.decoder = RememberingEncoder(), RememberingDecoder()
        self._transport: asyncio.Transport | None = None
        self._streams: dict[int, Stream] = {}
        self._room = asyncio.Event()
        """Set whenever a caller that waits to open a stream, or to send more, should look again."""

    async def open(self, headers: Sequence[tuple[bytes, bytes]]) -> Stream:
        """The headers are held back, to go out in one write with the body. Raises `OSError` or `H2Error`."""
        while self.failure is None:
            stream = Stream(self._h2.get_next_available_stream_id())
            try:
                self._h2.send_headers(stream.id, headers)
            except TooManyStreamsError:
                await self._wait_for_room()
            else:
                self._streams[stream.id] = stream
                return stream
        raise ConnectionError(self.failure)

    async def send(self, stream: Stream, body: bytes) -> None:
        """It stops short if the stream ends first, as when the server refuses a request for its size."""
        h2, start = self._h2, 0
        while not (stream.sent or stream.ended):
            room = min(h2.local_flow_control_window(stream.id), h2.max_outbound_frame_size)
            if room > 0:
                stream.sent = start + room >= len(body)
                h2.send_data(stream.id, body[start : start + room], end_stream=stream.sent)
                start += room
            else:
                await self._wait_for_room()
        self._flush()

    def release(self, stream: Stream) -> None:
        """The server is told to drop a request that is still under way."""
        del self._streams[stream.id]
        if self.failure is None and not (stream.sent and stream.ended):
            with suppress(H2Error):
                self._h2.reset_stream(stream.id, ErrorCodes.CANCEL)
            self._flush()
        self._room.set()

    def close(self, reason: str = "the connection was closed") -> None:
        if self.failure is None:
            self.failure = reason
            for stream in self._streams.values():
                stream.end(reason)
            self._room.set()
        transport, self._transport = self._transport, None
        if transport is not None:
            transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(_WINDOW - self._h2.inbound_flow_control_window)
        self._h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW})
        self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self.close("the connection was lost")

    def data_received(self, data: bytes) -> None:
        try:
            for event in self._h2.receive_data(data):
                self._take(event)
        except H2Error:
            self.close("it broke the HTTP/2 protocol")
        self._flush()

    def _take(self, event: events.Event) -> None:
        match event:
            case events.ResponseReceived() | events.TrailersReceived() if event.stream_id in self._streams:
                self._streams[event.stream_id].headers.update(event.headers)
            case events.DataReceived():
                self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                if (stream := self._streams.get(event.stream_id)) is not None:
                    stream.body += event.data
                    stream.changed.set()
            case events.StreamEnded() | events.StreamReset() if event.stream_id in self._streams:
                failure = f"HTTP/2 reset {event.error_code:d}" if isinstance(event, events.StreamReset) else None
                self._streams[event.stream_id].end(failure)
                self._room.set()
            case events.WindowUpdated() | events.RemoteSettingsChanged():
                self._room.set()
            case events.ConnectionTerminated():
                # h2 takes no frame after this one, so a server cannot finish its calls first. Providers do not try to.
                self.close(f"HTTP/2 GOAWAY {event.error_code:d}")

    async def _wait_for_room(self) -> None:
        self._flush()
        self._room.clear()
        await self._room.wait()

    def _flush(self) -> None:
        if self._transport is not None and (data := self._h2.data_to_send()):
            self._transport.write(data)
