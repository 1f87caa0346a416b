"""gRPC calls against grpclib's server, which is another implementation of the protocol, and against faulty servers."""

import asyncio
import random
import struct
from contextlib import asynccontextmanager, closing

import hpack
import pytest
from grpclib.const import Cardinality, Handler, Status
from grpclib.exceptions import GRPCError
from grpclib.server import Server
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.settings import SettingCodes, Settings
from hyperframe.frame import GoAwayFrame

from walker.plugins.channel import PluginChannel
from walker.plugins.header_codecs import RememberingDecoder, RememberingEncoder
from walker.plugins.wire import CallLost, CallRefused, protocol

METHOD = "RenewEphemeralResource"
PATH, REQUEST, REPLY = protocol(6).methods[METHOD]
OK = [("grpc-status", "0")]


@asynccontextmanager
async def served(handle):
    class Service:
        def __mapping__(self):
            return {PATH: Handler(handle, Cardinality.UNARY_STREAM, REQUEST, REPLY)}

    server = Server([Service()])
    await server.start("127.0.0.1", 0)
    with closing(server), closing(PluginChannel(6, server._server.sockets[0].getsockname(), None, None)) as channel:
        yield channel


@asynccontextmanager
async def faulty(answer, on=events.StreamEnded, most_streams=100):
    """`answer` gets the server's side of the connection, the stream and the socket, at each event of the kind `on`."""

    async def serve(reader, writer):
        h2 = H2Connection(H2Configuration(client_side=False))
        h2.local_settings = Settings(False, {SettingCodes.MAX_CONCURRENT_STREAMS: most_streams})
        h2.initiate_connection()
        with closing(writer):
            while data := await reader.read(1 << 16):
                for event in h2.receive_data(data):
                    if isinstance(event, on):
                        writer.write(h2.data_to_send())
                        answer(h2, event.stream_id, writer)
                writer.write(h2.data_to_send())

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    with closing(server), closing(PluginChannel(6, server.sockets[0].getsockname(), None, None)) as channel:
        yield channel


def framed(private):
    data = REPLY(private=private).SerializeToString()
    return struct.pack(">?I", False, len(data)) + data


def respond(h2, stream, body, trailers=OK):
    h2.send_headers(stream, [(":status", "200")])
    h2.send_data(stream, body, end_stream=trailers is None)
    if trailers:
        h2.send_headers(stream, trailers, end_stream=True)


async def echo(stream):
    await stream.send_message(REPLY(private=(await stream.recv_message()).private))


async def test_calls_of_any_size_at_once_each_get_their_own_reply():
    source = random.Random(1)
    sizes = [0, 1, *range(16_370, 16_390), 65_535, 9 << 20, 5 << 20, *source.choices(range(200_000), k=50)]
    sent = [source.randbytes(size) for size in sizes]
    async with served(echo) as channel:
        replies = await asyncio.gather(*(channel.call(METHOD, {"private": data}) for data in sent))
    assert [reply.private for reply in replies] == sent


async def test_calls_wait_their_turn_when_the_server_allows_few_streams():
    async with faulty(lambda h2, stream, _: respond(h2, stream, framed(b"%d" % stream)), most_streams=2) as channel:
        await channel.call(METHOD, {})
        replies = await asyncio.gather(*(channel.call(METHOD, {}) for _ in range(20)))
    assert len({reply.private for reply in replies}) == 20


async def test_a_streamed_reply_is_handed_on_before_the_next_is_sent():
    heard, seen = asyncio.Queue(), []

    async def count(stream):
        for number in (b"1", b"2", b"3"):
            await stream.send_message(REPLY(private=number))
            seen.append(await heard.get())

    async with served(count) as channel:
        last = await channel.call(METHOD, {}, lambda reply: heard.put_nowait(reply.private))
    assert (seen, last.private) == ([b"1", b"2", b"3"], b"3")


async def test_a_cancelled_call_is_cancelled_at_the_server_and_spoils_no_other():
    begun, dropped = asyncio.Event(), asyncio.Event()

    async def hang_once(stream):
        if begun.is_set():
            return await echo(stream)
        begun.set()
        try:
            await asyncio.Event().wait()
        finally:
            dropped.set()

    async with served(hang_once) as channel:
        call = asyncio.create_task(channel.call(METHOD, {}))
        await begun.wait()
        call.cancel()
        await dropped.wait()
        assert (await channel.call(METHOD, {"private": b"x"})).private == b"x"
    assert call.cancelled()


@pytest.mark.parametrize("replies_first", [False, True])
@pytest.mark.parametrize(
    ("status", "message", "raised", "reason"),
    [
        (Status.INTERNAL, "100% café\nfull", CallRefused, "100% café\nfull"),
        (Status.UNIMPLEMENTED, None, CallRefused, "gRPC status 12"),
        (Status.UNAVAILABLE, "going", CallLost, "going"),
    ],
)
async def test_a_bad_status_is_an_error_even_after_a_reply(status, message, raised, reason, replies_first):
    async def fail(stream):
        if replies_first:
            await echo(stream)
        raise GRPCError(status, message)

    async with served(fail) as channel:
        with pytest.raises(raised, match=reason) as caught:
            await channel.call(METHOD, {})
    assert getattr(caught.value, "unimplemented", False) == (status is Status.UNIMPLEMENTED)


async def test_a_refusal_is_heard_while_a_large_request_waits_to_be_sent():
    def refuse(h2, stream, _):
        h2.send_headers(stream, [(":status", "200"), ("grpc-status", "8"), ("grpc-message", "large")], end_stream=True)

    async with faulty(refuse, on=events.RequestReceived) as channel:
        with pytest.raises(CallRefused, match="large"):
            await channel.call(METHOD, {"private": bytes(1 << 20)})


@pytest.mark.parametrize(
    ("body", "trailers", "reason"),
    [
        (b"", OK, "no reply"),
        (framed(b"a") * 2, OK, "more than one"),
        (framed(b"a"), None, "not a message"),
        (framed(b"a"), [("other", "0")], "not a message"),
        (framed(b"abc")[:-1], OK, "not a message"),
        (b"\1" + framed(b"a")[1:], OK, "not a message"),
        (b"\0\0\0\0\1\xff", OK, "not a message"),
    ],
)
async def test_a_reply_that_is_not_whole_and_single_is_refused(body, trailers, reason):
    async with faulty(lambda h2, stream, _: respond(h2, stream, body, trailers)) as channel:
        with pytest.raises(CallRefused, match=reason):
            await channel.call(METHOD, {})


async def test_a_server_that_is_not_grpc_is_reported_with_its_status():
    async with faulty(lambda h2, stream, _: h2.send_headers(stream, [(":status", "404")], end_stream=True)) as channel:
        with pytest.raises(CallRefused, match="HTTP status 404"):
            await channel.call(METHOD, {})


@pytest.mark.parametrize("size", [0, 1 << 20])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda h2, stream, writer: h2.reset_stream(stream, 2), "reset 2"),
        (lambda h2, stream, writer: writer.write(GoAwayFrame(error_code=11).serialize()), "GOAWAY 11"),
        (lambda h2, stream, writer: writer.write(bytes(9)), "broke the HTTP/2 protocol"),
        (lambda h2, stream, writer: writer.close(), "was lost"),
    ],
)
async def test_a_call_that_is_cut_off_is_lost_and_is_not_sent_again(fault, reason, size):
    requests = []

    def fail_once(h2, stream, writer):
        requests.append(stream)
        if len(requests) == 1:
            fault(h2, stream, writer)
        else:
            respond(h2, stream, framed(b"later"))

    async with faulty(fail_once, on=events.RequestReceived) as channel:
        with pytest.raises(CallLost, match=reason):
            await channel.call(METHOD, {"private": bytes(size)})
        assert (await channel.call(METHOD, {})).private == b"later"
    assert len(requests) == 2


async def test_a_whole_reply_stands_although_the_server_then_goes():
    def answer_and_go(h2, stream, writer):
        respond(h2, stream, framed(b"made"))
        h2.close_connection()

    async with faulty(answer_and_go) as channel:
        assert (await channel.call(METHOD, {})).private == b"made"


async def test_closing_the_channel_ends_the_calls_under_way():
    begun = asyncio.Event()
    async with faulty(lambda *_: begun.set()) as channel:
        call = asyncio.create_task(channel.call(METHOD, {}))
        await begun.wait()
        channel.close()
        with pytest.raises(CallLost, match="closed"):
            await call


@pytest.mark.parametrize("seed", range(10))
def test_the_remembering_codecs_agree_with_the_plain_ones(seed):
    source = random.Random(seed)
    kinds = [[(b":path", b"/%d" % n), (b"te", b"trailers"), (b"x", b"y" * (n % 7))] for n in range(100)]
    plain, encoder, decoder = hpack.Encoder(), RememberingEncoder(), RememberingDecoder()
    for _ in range(1000):
        if source.random() < 0.005:
            plain.header_table_size = encoder.header_table_size = source.choice([0, 200, 4096])
        headers = source.choice(kinds[: source.choice([3, 3, 3, 100])])
        block = encoder.encode(headers)
        assert block == plain.encode(headers)
        assert decoder.decode(block, raw=True) == headers
