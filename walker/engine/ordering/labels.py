"""What to call each node of the engine's walks. A label is made of addresses alone, and never of a value."""

from collections.abc import Sequence

from msgspec import Struct

from walker.addrs.address import ResourceInstance, ResourceObject
from walker.engine.ordering.steps import After, Apply, Before, Delete, Enter, Evaluate, Expand, Group, Invoke, Whole
from walker.engine.program.nodes import CallEndNode, CallNode, Node, ProviderNode, RemovedNode, ResourceNode
from walker.engine.program.program import Program
from walker.engine.program.scope import ModuleScope
from walker.engine.timeline import ALL_OF, Label
from walker.graph.events import Path
from walker.store.plan import Action, Invocation


class ReadAhead(Struct, frozen=True):
    """The key, in the graph of a plan, of the refreshes that one provider makes before their turn."""

    provider: ProviderNode


def label(path: Path, phase: str, program: Program, invocations: Sequence[Invocation] = ()) -> Label:
    match path:
        case [Evaluate(), ResourceInstance() as address]:
            return Label("open", str(address), address)
        case [ReadAhead(), ResourceInstance() as address]:
            return Label("refresh", str(address), address)
        case [ReadAhead(provider)]:
            return Label("read ahead with", str(provider))
        case [_, ResourceInstance() as address]:
            return Label("plan", str(address), address)
        case [_, (ResourceInstance() as address, str() | None as deposed)]:
            return Label("plan", str(ResourceObject(address, deposed)), address)
        case [Node() as node]:
            return Label("validate", str(node)) if phase == "validate" else _evaluation(node, None)
        case [Delete(address, deposed)]:
            removed = program.removed.get(address.block)
            owner = program.resources.get(address.block)
            kept = removed.forget if removed else owner is not None and not owner.config.lifecycle.destroy
            verb = "forget" if kept else "delete"
            return Label(verb, str(ResourceObject(address, deposed)), address)
        case [Invoke(position)]:
            address = invocations[position].action
            return Label("invoke", str(address), address)
    return _step(path[-1])


def _step(step: object) -> Label:
    match step:
        case Apply(node, scope, key):
            address = ResourceInstance(scope.address, node.resource, key)
            change = (scope.resources[node].changes or {}).get(key)
            if change is None or change.action is Action.NO_OP:
                return Label("keep", str(address))
            return Label("create" if change.action.replaces else change.action.value, str(address), address)
        case Evaluate(node, scope) | Expand(node, scope):
            return _evaluation(node, scope)
        case Enter(_, scope):
            return Label("enter", str(scope.address))
        case Whole(None, None):
            return Label(ALL_OF, "the changes")
        case Whole(None, ModuleScope() as scope):
            return Label(ALL_OF, str(scope.address))
        case Whole(Node() as node, scope):
            return Label(ALL_OF, _name(node, scope))
        case Before(group):
            return Label("begin", _operations(group))
        case After(group):
            return Label(ALL_OF, _operations(group))
    # Its text could hold a value, so a key of any other kind is known by its type alone.
    return Label("run", type(step).__name__)


def _evaluation(node: Node, scope: ModuleScope | None) -> Label:
    match node:
        case CallEndNode():
            return Label(ALL_OF, _name(node.call, scope))
        case RemovedNode():
            return Label("expand", str(node.block))
        case ResourceNode() | CallNode():
            return Label("expand", _name(node, scope))
        case ProviderNode():
            return Label("configure", _name(node, scope))
    return Label("evaluate", _name(node, scope))


def _name(node: Node, scope: ModuleScope | None) -> str:
    return str(node) if scope is None else node.address(scope.address)


def _operations(group: Group) -> str:
    within = f" in {group.module}" if group.module and group.module.steps else ""
    return f"the {group.kind}s of {group.block}{within}"
