"""The promises that a provider must keep: a plan follows the configuration, and a result follows the plan.

Problems are sentences that name a path and never a value. A path stops at the schema's attribute, since the keys
inside one can be secret too. No value here has marks.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from walker.provider.nested import (
    ALONE,
    absent,
    attributes_of,
    is_unwritten,
    map_members,
    members,
    unknowns_to_null,
    with_attributes,
)
from walker.provider.schema import Block, Child, NestedBlock, Nesting
from walker.values.equality import conforms, equals, identical
from walker.values.paths import path_text
from walker.values.sets import set_key
from walker.values.value import (
    NOT_NULL,
    NULL,
    UNREFINED,
    List,
    Map,
    Null,
    Object,
    Path,
    Set,
    Tuple,
    Unknown,
    Value,
    type_of,
    wholly_known,
)

__all__ = ["fits", "normalize_legacy", "plan_problems", "result_problems", "unknowns_to_null"]


def plan_problems(block: Block, prior: Value, config: Value, planned: Value) -> list[str]:
    """How a plan departs from its configuration, beyond keeping a prior value or filling in a computed one."""
    problems: list[str] = []
    _check_plan(block, prior, config, planned, (), problems)
    return problems


def _sentence(path: Path, statement: str) -> str:
    return f"{path_text(path).removeprefix('.') if path else 'The object'} {statement}."


def _check_plan(block: Block, prior: Value, config: Value, planned: Value, path: Path, problems: list[str]) -> None:
    if config.__class__ is not Object or planned.__class__ is not Object:
        if config.__class__ is not planned.__class__:
            problems.append(
                _sentence(path, f"is {_state(planned)} in the plan, but {_state(config)} in the configuration")
            )
        return
    written, intended = config.entries, planned.entries
    if written.keys() != intended.keys():
        problems.append(_sentence(path, "does not have the attributes of its schema"))
        return
    for name, attribute in block.attributes.items():
        wanted, value = written[name], intended[name]
        if attribute.write_only:
            if value.__class__ is not Null:
                problems.append(_sentence((*path, name), "is write-only, but has a value in the plan"))
        elif wanted is value:
            continue
        elif wanted.__class__ is Null:
            if not attribute.computed and value.__class__ is not Null:
                problems.append(_sentence((*path, name), "is planned, but is neither configured nor computed"))
            elif value.__class__ is not Null and not conforms(type_of(value), attribute.value_type):
                problems.append(_sentence((*path, name), "does not have the type of its schema"))
        elif not identical(wanted, value):
            held = attributes_of(prior).get(name, NULL)
            if held.__class__ is not Null and identical(held, value):
                continue  # The provider holds the two to mean the same.
            if name in block.children:
                _check_child(block.children[name], held, wanted, value, (*path, name), problems)
            elif wanted.__class__ is not Unknown or value.__class__ is not Unknown:
                problems.append(_sentence((*path, name), "is planned as neither its configured nor its prior value"))
    for name, nested in block.blocks.items():
        if nested.computed and is_unwritten(nested, written[name]):
            if not isinstance(intended[name], Null) and not conforms(type_of(intended[name]), nested.value_type):
                problems.append(_sentence((*path, name), "does not have the type of its schema"))
        elif written[name] is not intended[name]:
            held = attributes_of(prior).get(name, NULL)
            _check_child(block.children[name], held, written[name], intended[name], (*path, name), problems)


def _state(value: Value) -> str:
    return "absent" if isinstance(value, Null) else "unknown" if isinstance(value, Unknown) else "present"


def _check_child(child: Child, prior: Value, config: Value, planned: Value, path: Path, problems: list[str]) -> None:
    if child.nesting in ALONE or isinstance(config, Null | Unknown) or isinstance(planned, Null | Unknown):
        _check_plan(child.block, prior, config, planned, path, problems)
        return
    wanted, intended = list(members(config, child.nesting)), list(members(planned, child.nesting))
    if child.nesting is Nesting.SET:
        # Elements cannot be paired up, and those with unknowns may yet turn out to be the same.
        if wholly_known(config) and wholly_known(planned) and child.attribute and len(wanted) != len(intended):
            problems.append(_sentence(path, "is planned with another number of elements than is configured"))
        elif not child.attribute and any(isinstance(member, Unknown) for _, member in intended):
            problems.append(_sentence(path, "is planned with a block that is unknown as a whole"))
    elif [step for step, _ in wanted] != [step for step, _ in intended]:
        problems.append(_sentence(path, "is planned with other elements than are configured"))
    else:
        before = dict(members(prior, child.nesting))
        hidden = child.attribute is not None and child.attribute.sensitive
        for (step, written), (_, member) in zip(wanted, intended, strict=True):
            _check_plan(child.block, before.get(step, NULL), written, member, path if hidden else path + step, problems)


def result_problems(block: Block, planned: Value, actual: Value) -> list[str]:
    """How a later value, a final plan or an applied object, contradicts what was planned. It may hold unknowns."""
    problems: list[str] = []
    _check_result(block, planned, actual, (), problems)
    return problems


def _check_result(block: Block, planned: Value, actual: Value, path: Path, problems: list[str]) -> None:
    if planned.__class__ is not Object or actual.__class__ is not Object:
        if planned.__class__ is not Unknown and planned.__class__ is not actual.__class__:
            problems.append(_sentence(path, f"was {_state(planned)} in the plan, but is now {_state(actual)}"))
        return
    entries = actual.entries
    if entries.keys() != planned.entries.keys():
        problems.append(_sentence(path, "does not have the attributes of its schema"))
        return
    for name, before in planned.entries.items():
        after = entries[name]
        if before is after or fits(before, after):
            continue
        nested = block.blocks.get(name)
        if nested is None:
            problems.append(_sentence((*path, name), _contradiction(before, after)))
        else:
            _check_blocks(nested, before, after, (*path, name), problems)


def _contradiction(planned: Value, actual: Value) -> str:
    if isinstance(planned, Unknown):
        return "is outside the type or range that was planned for it"
    if _state(planned) != _state(actual):
        return f"was {_state(planned)} in the plan, but is now {_state(actual)}"
    return "differs from its planned value"


def _check_blocks(nested: NestedBlock, planned: Value, actual: Value, path: Path, problems: list[str]) -> None:
    if nested.nesting not in ALONE and (isinstance(planned, Null | Unknown) or isinstance(actual, Null | Unknown)):
        return
    before, after = list(members(planned, nested.nesting)), list(members(actual, nested.nesting))
    if nested.nesting is Nesting.SET or [step for step, _ in before] != [step for step, _ in after]:
        problems.append(_sentence(path, "has other blocks than were planned"))
        return
    for (step, old), (_, new) in zip(before, after, strict=True):
        _check_result(nested.block, old, new, path + step, problems)


def fits(planned: Value, actual: Value) -> bool:
    """Whether `actual` is `planned` with some of its unknowns filled in."""
    if planned is actual:
        return True
    if planned.__class__ is Unknown:
        if actual.__class__ is Null:
            return not planned.refinements.not_null
        return conforms(type_of(actual), planned.type) and _in_range(planned, actual)
    if planned.__class__ is not actual.__class__:
        return identical(planned, actual)
    if planned.__class__ is str or planned.__class__ is Null:
        return planned.__class__ is Null or planned == actual
    if isinstance(planned, Object | Map):
        before, after = planned.entries, attributes_of(actual)
        return before.keys() == after.keys() and all(map(fits, before.values(), map(after.__getitem__, before)))
    if isinstance(planned, List | Tuple) and isinstance(actual, List | Tuple):
        return len(planned.items) == len(actual.items) and all(map(fits, planned.items, actual.items))
    if isinstance(planned, Set) and isinstance(actual, Set):
        return identical(planned, actual) or _set_fits(planned, actual)
    return identical(planned, actual)


def _in_range(planned: Unknown, actual: Value) -> bool:
    if isinstance(actual, str):
        return actual.startswith(planned.refinements.prefix)
    unbounded = planned.refinements in (UNREFINED, NOT_NULL)
    return unbounded or planned.type.dynamic or equals(planned, actual) is not False


def _set_fits(planned: Set, actual: Set) -> bool:
    """Each element must fit one on the other side. The set may shrink, as unknown elements turn out the same."""
    if len(actual.items) > len(planned.items):
        return False
    # Only elements that agree in what the plan knew of them are compared, which keeps large sets linear.
    by_known: dict[tuple[str, ...] | None, list[Value]] = defaultdict(list)
    for old in planned.items:
        by_known[_known_attributes(old)].append(old)
    unexplained = set(range(len(actual.items)))
    for names, olds in by_known.items():
        groups: dict[Hashable, tuple[list[Value], list[int]]] = {}
        for old in olds:
            groups.setdefault(_key(old, names), ([], []))[0].append(old)
        for position, new in enumerate(actual.items):
            if group := groups.get(_key(new, names)):
                group[1].append(position)
        for before, after in groups.values():
            if not all(any(fits(old, actual.items[position]) for position in after) for old in before):
                return False
            for position in unexplained.intersection(after):
                if any(fits(old, actual.items[position]) for old in before):
                    unexplained.remove(position)
    return not unexplained


def _known_attributes(element: Value) -> tuple[str, ...] | None:
    """None if the whole element is known."""
    if wholly_known(element):
        return None
    return tuple(name for name, value in attributes_of(element).items() if wholly_known(value))


def _key(element: Value, names: tuple[str, ...] | None) -> Hashable:
    if names is None:
        return set_key(element)
    return tuple(set_key(attributes_of(element).get(name, NULL)) for name in names)


def normalize_legacy(block: Block, value: Value) -> Value:
    """The object with an empty collection for each type of block that an older provider left null."""
    if not block.blocks or value.__class__ is not Object:
        return value
    return with_attributes(value, dict(_normalized_blocks(block, value)))


def _normalized_blocks(block: Block, value: Object) -> Iterator[tuple[str, Value]]:
    for name, nested in block.blocks.items():
        holder = value.entries[name]
        if isinstance(holder, Null):
            yield name, absent(nested)
        elif nested.block.blocks:
            yield name, _normalized_members(nested, holder)


def _normalized_members(nested: NestedBlock, holder: Value) -> Value:
    return map_members(holder, nested.nesting, lambda _, member: normalize_legacy(nested.block, member))
