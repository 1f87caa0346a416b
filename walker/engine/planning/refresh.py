"""Finding out what real objects are like now: those that the state holds, and those that are imported."""

import anyio
from msgspec.structs import replace

from walker.addrs.address import ResourceInstance
from walker.diagnostics import Code
from walker.engine.evaluation.instance import InstanceEvaluator, UnmarkedObject, upgrade_request
from walker.engine.objects.consistency import normalize_legacy
from walker.engine.objects.secrecy import without_write_only
from walker.engine.objects.shapes import shape_problems
from walker.engine.planning.draft import PlanDraft
from walker.graph.cancellation import as_failure
from walker.provider.messages import ImportRequest, MoveRequest, ReadRequest
from walker.store.plan import Action, Change, Importing
from walker.store.state import ObjectState
from walker.values.equality import identical
from walker.values.value import Null, Value


class _EarlyRead:
    """An object whose reading began before its turn. A failure and any warnings are kept until then."""

    __slots__ = ("done", "instance", "outcome")
    outcome: tuple[UnmarkedObject, UnmarkedObject | None] | Exception

    def __init__(self, instance: InstanceEvaluator) -> None:
        self.instance = instance
        self.done = anyio.Event()
        instance.withheld = []

    async def handed_to(self, instance: InstanceEvaluator) -> tuple[UnmarkedObject, UnmarkedObject | None]:
        """The object as it was stored, and as it was found."""
        if not self.done.is_set():
            await self.done.wait()
        instance.run.warnings.add(*self.instance.withheld or ())
        if isinstance(self.outcome, Exception):
            raise self.outcome
        instance.secrets += self.instance.secrets
        return self.outcome


class Refresher:
    """Keeps the draft's state and drift up to date. Unless it `reads`, an object is only brought to its current schema.

    `shows_moves` is for a plan that only refreshes, which has no changes to show a move in.
    """

    def __init__(self, draft: PlanDraft, *, reads: bool, shows_moves: bool) -> None:
        self._draft = draft
        self._reads = reads
        self._shows_moves = shows_moves
        self.early: dict[ResourceInstance, _EarlyRead] = {}

    async def read_early(self, instance: InstanceEvaluator, held: ObjectState) -> None:
        """Read a current object now. The draft learns of it only when `refresh` is called for it."""
        early = self.early[instance.address] = _EarlyRead(instance)
        try:
            loaded = await instance.load(held)
            with instance.doing("refresh", loaded):
                early.outcome = loaded, await self._read(instance, loaded)
        except Exception as problem:
            early.outcome = problem
        except BaseException as cancellation:
            early.outcome = as_failure(cancellation, "the provider")
            raise
        finally:
            early.done.set()

    def is_retyped(self, address: ResourceInstance) -> bool:
        """Whether it has moved here from a resource of another type."""
        previous = self._draft.previous.get(address)
        return previous is not None and previous.resource.type != address.resource.type

    async def refresh(
        self,
        instance: InstanceEvaluator,
        held: ObjectState,
        deposed: str | None = None,
        read: bool = True,
        wanted: bool = True,
    ) -> UnmarkedObject | None:
        """A stored object as it really is now, or None if it is gone. The draft's state is brought up to date.

        Only an object that the configuration still wants takes on what its block says of the order of deletion.
        """
        draft, binding, address = self._draft, instance.binding, instance.address
        previous = draft.previous.get(address) if draft.previous else None
        retyped = previous is not None and previous.resource.type != binding.type
        if self.early and deposed is None and address in self.early:
            loaded, found = await self.early.pop(address).handed_to(instance)
        else:
            loaded = await (self._retype(instance, held, previous) if previous and retyped else instance.load(held))
            if read and self._reads:
                with instance.doing("refresh", loaded, deposed):
                    found = await self._read(instance, loaded)
        live = loaded
        if read and self._reads:
            if deposed is None and (previous or found is None or found.value is not loaded.value):
                self._note_drift(instance, loaded, found, previous)
            if found is None:
                draft.state.put(address, binding.address, None, deposed)
                return None
            live = found
        node = binding.node if wanted else None
        dependencies = draft.dependencies(node, held.dependencies)
        early = held.create_before_destroy if node is None else instance.create_before_destroy
        skip = held.skip_destroy if node is None else instance.skips_destroy(held)
        same = live.value is loaded.value and live.private == held.private and not retyped
        if same and held.schema_version == binding.schema.version and len(live.paths) == len(held.sensitive_paths):
            facts = (binding.address.key, dependencies, early, skip)
            if facts == (held.provider_key, held.dependencies, held.create_before_destroy, held.skip_destroy):
                return live
            fresh = replace(held, dependencies=dependencies, create_before_destroy=early, skip_destroy=skip)
        else:
            fresh = instance.stored(
                live,
                tainted=held.tainted,
                dependencies=dependencies,
                create_before_destroy=early,
                skip_destroy=skip,
                extra=held.extra,
            )
        draft.state.put(address, binding.address, fresh, deposed)
        return live

    async def adopt(
        self,
        instance: InstanceEvaluator,
        importing: Importing,
        dependencies: tuple[str, ...] = (),
        create_before_destroy: bool = False,
    ) -> UnmarkedObject:
        """Import a real object into the draft's state."""
        binding = instance.binding
        with instance.doing("import") as result:
            request = ImportRequest(type=binding.type, id=importing.id, identity=importing.identity)
            response = await instance.ask(binding.provider.import_object, request)
            live = (
                None
                if isinstance(response.state, Null)
                else await self._read(instance, instance.object_in(response, ()))
            )
            if live is None:
                detail = "The provider found no such object. Check its id, and the provider's region or endpoint."
                raise instance.failure(Code.REFACTORING.error("Cannot import non-existent remote object", detail))
            result.append(live)
        held = instance.stored(
            live,
            dependencies=dependencies,
            create_before_destroy=create_before_destroy,
            skip_destroy=instance.skips_destroy(None),
        )
        self._draft.state.put(instance.address, binding.address, held)
        return live

    def _note_drift(
        self,
        instance: InstanceEvaluator,
        stored: UnmarkedObject,
        found: UnmarkedObject | None,
        previous: ResourceInstance | None,
    ) -> None:
        binding = instance.binding
        after: Value
        if found is None:
            action, after = Action.DELETE, binding.null
        elif not identical(stored.value, found.value):
            action, after = Action.UPDATE, found.marked
        elif previous and self._shows_moves:
            action, after = Action.NO_OP, found.marked
        else:
            return
        change = Change(instance.address, binding.address, action, stored.marked, after, previous_address=previous)
        self._draft.drift.append(change)

    async def _read(self, instance: InstanceEvaluator, live: UnmarkedObject) -> UnmarkedObject | None:
        binding = instance.binding
        request = ReadRequest(type=binding.type, state=live.value, private=live.private, identity=live.identity)
        response = await instance.ask(binding.timed(binding.provider.read), request)
        value = response.state
        if isinstance(value, Null):
            return None
        if value is not live.value:
            if problems := shape_problems(binding.block, value):
                raise instance.failure(instance.bug("Provider produced invalid object", problems))
            value = without_write_only(binding.block, normalize_legacy(binding.block, value))
            response = replace(response, state=value)
        return instance.object_in(response, live.paths)

    async def _retype(
        self, instance: InstanceEvaluator, held: ObjectState, previous: ResourceInstance
    ) -> UnmarkedObject:
        binding = instance.binding
        request = MoveRequest(
            type=binding.type,
            source_provider=str(self._draft.moves.providers[instance.address].source),
            source=upgrade_request(previous.resource.type, held),
            private=held.private,
        )
        response = await instance.ask(binding.provider.move, request)
        if isinstance(response.state, Null):
            raise instance.failure(
                instance.bug("Provider produced invalid object", [f"{previous} was moved to a null object"])
            )
        return instance.object_in(response, ())
