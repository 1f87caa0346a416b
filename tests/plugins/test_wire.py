"""Our description of the protocol agrees with what real binaries say of themselves over gRPC reflection."""

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, empty_pb2, timestamp_pb2
from google.protobuf.descriptor import FieldDescriptor
from grpclib.client import Channel
from grpclib.config import Configuration
from grpclib.reflection.v1alpha import reflection_grpc, reflection_pb2

SCALARS = {
    "string": {FieldDescriptor.TYPE_STRING},
    "bytes": {FieldDescriptor.TYPE_BYTES},
    "bool": {FieldDescriptor.TYPE_BOOL},
    "int64": {FieldDescriptor.TYPE_INT64},
    "int32": {FieldDescriptor.TYPE_INT32, FieldDescriptor.TYPE_ENUM},
}
NEWER_THAN_THE_BINARIES = {("Block", "computed"), ("Client", "computed_blocks_allowed")}


async def reflected_service(channel, name):
    request = reflection_pb2.ServerReflectionRequest(file_containing_symbol=name)
    (reply,) = await reflection_grpc.ServerReflectionStub(channel).ServerReflectionInfo([request])
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    pool.AddSerializedFile(empty_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(descriptor_pb2.FileDescriptorProto.FromString(reply.file_descriptor_response.file_descriptor_proto[0]))
    return pool.FindServiceByName(name)


def compare(protocol, name, theirs, seen):
    if (name, theirs.full_name) in seen:
        return
    seen.add((name, theirs.full_name))
    for ours in protocol.fields[name]:
        if (protocol.version, ours.name) == (6, "deprecation_message") and ours.number not in theirs.fields_by_number:
            continue  # The one binary here that speaks protocol 6 is older than this field.
        if (name, ours.name) in NEWER_THAN_THE_BINARIES and ours.number not in theirs.fields_by_number:
            continue
        field = theirs.fields_by_number[ours.number]
        assert (ours.name, ours.repeated) == (field.name, field.is_repeated), theirs.full_name
        if ours.type in SCALARS:
            assert field.type in SCALARS[ours.type], field.full_name
        else:
            compare(protocol, ours.type, field.message_type, seen)


@pytest.mark.parametrize(("name", "version", "unused"), [("local", 5, {"NestedType"}), ("helm", 6, set())])
async def test_every_method_and_field_is_as_the_binary_describes_it(opened, binary, name, version, unused):
    async with opened(binary(name)) as provider:
        channel = await provider._client.channel()
        config = Configuration(ssl_target_name_override=channel._host_name)
        async with Channel(path=channel._address, ssl=channel._context, config=config) as reflecting:
            service = await reflected_service(reflecting, f"tfplugin{version}.Provider")
            stdio = await reflected_service(reflecting, "plugin.GRPCStdio")
    protocol, seen = channel.protocol, set()
    assert protocol.version == version
    for method_name, method in protocol.methods.items():
        if method.path.startswith(f"/{service.full_name}/"):
            theirs = service.methods_by_name[method.path.rpartition("/")[2]]
            compare(protocol, f"{method_name}Request", theirs.input_type, seen)
            compare(protocol, f"{method_name}Reply", theirs.output_type, seen)
    compare(protocol, "StreamStdioReply", stdio.methods_by_name["StreamStdio"].output_type, seen)
    assert protocol.fields.keys() - {name for name, _ in seen} == {"Empty", *unused}
