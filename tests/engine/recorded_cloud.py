"""A provider whose objects are in a dict, and which notes each call, for tests of when and how often it is asked."""

from collections import Counter, defaultdict

import anyio

from walker.provider import (
    STRING,
    Attribute,
    Block,
    Diagnostic,
    Null,
    ObjectResponse,
    OpenResponse,
    PlanResponse,
    Provider,
    ProviderSchema,
    Response,
    Schema,
    attributes_of,
    decode_stored,
    with_attributes,
)

_THING = Block({"name": Attribute(STRING, required=True), "value": Attribute(STRING, optional=True)})
_LOOKUP = Block({"name": Attribute(STRING, required=True), "value": Attribute(STRING, computed=True)})


class RecordedCloud:
    """`box_thing` is stored by account and name. The data source `box_file` reads the file that it names."""

    def __init__(self):
        self.values, self.calls, self.hooks, self.version = {}, [], {}, 0
        self.running, self.peak = Counter(), Counter()
        self.started = defaultdict(anyio.Event)
        self.opened = self.closed = 0
        self.warns = False
        self.providers = {"box": lambda: _Box(self)}

    def names(self, method):
        return sorted(name for called, name in self.calls if called == method)

    def forget_calls(self):
        self.calls.clear()
        self.peak.clear()
        self.started.clear()

    async def called(self, method, name):
        """`hooks` has what to wait for in a call, by its method and name or by its method alone."""
        self.calls.append((method, name))
        self.started[method, name].set()
        for kind in (method, "any"):
            self.running[kind] += 1
            self.peak[kind] = max(self.peak[kind], self.running[kind])
        try:
            await (self.hooks.get((method, name)) or self.hooks.get(method) or anyio.lowlevel.checkpoint)()
        finally:
            self.running.subtract((method, "any"))


class _Box(Provider):
    def __init__(self, cloud):
        self.cloud = cloud
        cloud.opened += 1

    async def schema(self, request):
        return ProviderSchema(
            config=Block({"account": Attribute(STRING, optional=True)}),
            resources={"box_thing": Schema(_THING, version=self.cloud.version)},
            data_sources={"box_file": Schema(_LOOKUP)},
            ephemeral_resources={"box_tunnel": Schema(Block({}))},
        )

    async def configure(self, request):
        account = attributes_of(request.config)["account"]
        self.account, self.directory = account if isinstance(account, str) else "main", request.directory
        return Response()

    async def upgrade(self, request):
        return decode_stored(Schema(_THING, version=request.version), request)

    async def read(self, request):
        name = attributes_of(request.state)["name"]
        await self.cloud.called("read", name)
        value = self.cloud.values.get((self.account, name))
        if value == "unreadable":
            return ObjectResponse(diagnostics=(Diagnostic("error", "Unreadable", name),))
        if value is None:
            return ObjectResponse(state=Null(_THING.value_type))
        return ObjectResponse(
            state=with_attributes(request.state, {"value": value}), diagnostics=self.said("Read", name)
        )

    async def plan(self, request):
        await self.cloud.called("plan", str(attributes_of(request.config).get("name")))
        before, after = (attributes_of(each).get("value") for each in (request.prior, request.proposed))
        return PlanResponse(state=request.proposed, diagnostics=self.said("Planned", f"{before} to {after}"))

    def said(self, summary, detail):
        return (Diagnostic("warning", summary, detail),) if self.cloud.warns else ()

    async def apply(self, request):
        before, after = attributes_of(request.prior), attributes_of(request.planned)
        await self.cloud.called("apply", (after or before)["name"])
        self.cloud.values.pop((self.account, before.get("name")), None)
        if after:
            self.cloud.values[self.account, after["name"]] = after["value"]
        return ObjectResponse(state=request.planned)

    async def read_data(self, request):
        name = attributes_of(request.config)["name"]
        await self.cloud.called("data", name)
        path = anyio.Path(self.directory, name)
        if not await path.exists():
            return ObjectResponse(diagnostics=(Diagnostic("error", "No such file", name),))
        text = await path.read_text()
        return ObjectResponse(state=with_attributes(request.config, {"value": text}))

    async def open_ephemeral(self, request):
        await self.cloud.called("open", "tunnel")
        return OpenResponse(state=request.config)

    async def close(self):
        self.cloud.closed += 1


def thing(label, value='"v"', more="", name=None):
    name = name or f'"{label}"'
    return f'resource "box_thing" "{label}" {{\nname = {name}\nvalue = {value}\n{more}\n}}\n'


def things(label, count, value='"v"', more=""):
    return thing(label, value, f"count = {count}\n{more}", name=f'"{label}${{count.index}}"')
