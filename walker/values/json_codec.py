"""Values and types as JSON, in the form that Terraform keeps in state.

Where the type says `any`, a value is wrapped with its own type: `{"value": ..., "type": ...}`. Numbers are exact.
A *tree* is the plain Python between the two: dicts, lists, strings, bools, numbers and None.
"""

import re
from functools import lru_cache
from typing import Any, Final

import msgspec

from walker import limits
from walker.values.convert import ConversionError, convert, required
from walker.values.numbers import EXACT, is_infinite, number_text, parse_number, round_number
from walker.values.quoting import quote
from walker.values.sets import make_set
from walker.values.sizes import check_types
from walker.values.strings import normalize
from walker.values.types import (
    BOOL,
    DYNAMIC,
    NUMBER,
    STRING,
    CollectionType,
    ListType,
    MapType,
    ObjectType,
    Primitive,
    TupleType,
    Type,
    object_type,
    tuple_type,
)
from walker.values.unify import COLLECTION_OF
from walker.values.value import (
    NATIVE_TYPES,
    NULL,
    List,
    Map,
    Marked,
    Null,
    Number,
    Object,
    Set,
    Tuple,
    Unknown,
    Value,
    flags_over,
    make_list,
    make_map,
    make_object,
    make_tuple,
    type_of,
)

_PRIMITIVES: Final = {type.name: type for type in (STRING, NUMBER, BOOL, DYNAMIC)}
_WORD: Final = 1 << 63
# Terraform escapes what could end a script in a web page. These bytes can only be inside a string.
_ESCAPED: Final = re.compile(rb"[<>&]|\xe2\x80[\xa8\xa9]")


def _exact(text: str) -> Number:
    number = parse_number(text)
    if number is None:
        raise ConversionError("a number is out of range")
    return number


_encode: Final = msgspec.json.Encoder().encode
# A fraction has no place in a type, and as null it is refused like anything else that has none.
_encode_type: Final = msgspec.json.Encoder(enc_hook=lambda _: None).encode
_decode: Final = msgspec.json.Decoder(float_hook=_exact).decode


def type_to_json(type: Type) -> Any:
    if isinstance(type, Primitive):
        return type.name
    check_types(type, type)
    if isinstance(type, CollectionType):
        return [type.name, type_to_json(type.element)]
    if isinstance(type, TupleType):
        return ["tuple", list(map(type_to_json, type.elements))]
    assert isinstance(type, ObjectType)
    attributes = {name: type_to_json(attribute) for name, attribute in type.attributes.items()}
    return ["object", attributes, sorted(type.optional)] if type.optional else ["object", attributes]


_shared_type_tree: Final = lru_cache(maxsize=64)(type_to_json)
"""For trees that are only encoded. The instances of a block mostly have the same types in their dynamic attributes."""


def type_from_json(tree: Any, depth: int = 0) -> Type:
    if tree.__class__ is str and tree in _PRIMITIVES:
        return _PRIMITIVES[tree]
    if depth >= limits.NESTING:
        raise _too_deep()
    match tree:
        case ["list" | "set" | "map" as kind, element]:
            return COLLECTION_OF[kind](type_from_json(element, depth + 1))
        case ["tuple", list(elements)]:
            return tuple_type([type_from_json(element, depth + 1) for element in elements])
        case ["object", dict(attributes)]:
            return object_type({normalize(name): type_from_json(part, depth + 1) for name, part in attributes.items()})
        case ["object", dict(attributes), list(optional)] if all(isinstance(name, str) for name in optional):
            types = {normalize(name): type_from_json(part, depth + 1) for name, part in attributes.items()}
            return object_type(types, frozenset(optional))
    raise ConversionError("the description of a type is not valid")


@lru_cache(maxsize=256)
def _type_written_as(data: bytes) -> Type:
    """The instances of a resource mostly repeat the same few types."""
    return type_from_json(load_json(data))


def _too_deep() -> ConversionError:
    return ConversionError(f"it is nested more than {limits.NESTING} levels deep")


def encode_json(value: Value, type: Type) -> bytes:
    """Compact JSON for a known, unmarked value that already fits the type."""
    return dump_json(_typed_tree(value, type))


def dump_json(tree: Any) -> bytes:
    """Compact JSON for a tree, with strings escaped as Terraform escapes them."""
    data = _encode(tree)
    return _ESCAPED.sub(_escape, data) if len(data.translate(None, b"<>&\xe2")) < len(data) else data


def _escape(match: re.Match[bytes]) -> bytes:
    return b"\\u%04x" % ord(match.group().decode())


def json_tree(value: Value, type: Type | None = None) -> Any:
    """A tree for `msgspec.json.encode`. Marks are dropped and unknowns are null. Infinity raises `ConversionError`."""
    return _bare_tree(value) if type is None else _typed_tree(value, type)


def _bare_tree(value: Any) -> Any:
    kind = value.__class__
    if kind is str or kind is bool or (kind is int and -_WORD < value < _WORD):
        return value
    if kind is Object or kind is Map:
        return {key: entry if entry.__class__ is str else _bare_tree(entry) for key, entry in value.entries.items()}
    if kind is Null or kind is Unknown:
        return None
    if kind is List or kind is Tuple or kind is Set:
        return [item if item.__class__ is str else _bare_tree(item) for item in value.items]
    if kind is Marked:
        return _bare_tree(value.value)
    if is_infinite(value):
        raise ConversionError("infinity cannot be written as JSON")
    return msgspec.Raw(number_text(value).encode())


def _typed_tree(value: Any, type: Any) -> Any:
    if not type.dynamic:
        return _bare_tree(value)
    if value.__class__ is Marked:
        value = value.value
    kind = value.__class__
    if type is DYNAMIC:
        own = type_of(value)
        return None if own is DYNAMIC else {"value": _bare_tree(value), "type": _shared_type_tree(own)}
    if kind is Null or kind is Unknown:
        return None
    if type.__class__ is ObjectType:
        attributes = type.attributes
        return {name: _typed_tree(entry, attributes[name]) for name, entry in value.entries.items()}
    if type.__class__ is MapType:
        return {key: _typed_tree(entry, type.element) for key, entry in value.entries.items()}
    if type.__class__ is TupleType:
        return list(map(_typed_tree, value.items, type.elements))
    return [_typed_tree(item, type.element) for item in value.items]


def load_json(data: bytes | str | msgspec.Raw) -> Any:
    """The tree of a JSON text, with exact numbers. Raises `ConversionError`, which quotes none of the text."""
    try:
        return _decode(data)
    except msgspec.DecodeError as problem:
        raise ConversionError(str(problem)) from None
    except UnicodeError:
        raise ConversionError("JSON is malformed: invalid UTF-8") from None
    except RecursionError:
        raise _too_deep() from None


def decode_json(data: bytes | msgspec.Raw, type: Type) -> Value:
    """The value of this type that some JSON holds. An attribute that is missing is null."""
    return value_from_tree(load_json(data), type)


def value_from_tree(tree: Any, type: Type | None) -> Value:
    """The value that a tree holds. With no type, arrays are tuples and objects are objects."""
    try:
        return _implied(tree, 0) if type is None else _typed(tree, type)
    except RecursionError:
        raise _too_deep() from None


def _implied(tree: Any, depth: int) -> Value:
    kind = tree.__class__
    if kind is dict or kind is list:
        if depth >= limits.NESTING:
            raise _too_deep()
        if kind is dict:
            return make_object({normalize(key): _implied(entry, depth + 1) for key, entry in tree.items()})
        return make_tuple([_implied(item, depth + 1) for item in tree])
    return NULL if tree is None else _scalar(tree)


def _scalar(tree: Any) -> Value:
    kind = tree.__class__
    if kind is str:
        return normalize(tree)
    if kind is bool or (kind is int and -EXACT < tree < EXACT):
        return tree  # type: ignore[no-any-return]
    if kind is msgspec.Raw:
        return _scalar(load_json(tree))
    if kind is float:
        return _exact(repr(tree))
    return round_number(tree)


def _typed(tree: Any, type: Any) -> Value:
    if tree is None:
        return NULL if type is DYNAMIC else Null(type)
    kind, wanted = tree.__class__, type.__class__
    if type is DYNAMIC:
        if kind is not dict or len(tree) != 2 or "value" not in tree or "type" not in tree:
            raise ConversionError('a value of any type must be an object with "value" and "type"')
        inner, own = tree["value"], tree["type"]
        if own.__class__ is not str:
            return _typed(inner, _type_written_as(_encode_type(own)))
        return normalize(inner) if own == "string" and inner.__class__ is str else _typed(inner, type_from_json(own))
    if wanted is Primitive:
        if kind is dict or kind is list:
            raise required(type)
        scalar = _scalar(tree)
        return scalar if NATIVE_TYPES[scalar.__class__] is type else convert(scalar, type)
    if kind is not (dict if wanted is ObjectType or wanted is MapType else list):
        raise required(type)
    step: str | int = 0
    entries: dict[str, Value] = {}
    items: list[Value] = []
    if wanted is TupleType and len(tree) != len(type.elements):
        raise ConversionError(f"a tuple of {len(type.elements)} elements is required")
    if wanted is ObjectType and not tree.keys() <= type.attributes.keys():
        tree = {normalize(name): entry for name, entry in tree.items()}
        if extra := tree.keys() - type.attributes.keys():
            raise ConversionError(f"unsupported attribute {quote(min(extra))}")
    try:
        if wanted is ObjectType:
            for step, attribute in type.attributes.items():
                entry = tree.get(step)
                plain = attribute is STRING and entry.__class__ is str and entry.isascii()
                entries[step] = entry if plain else _typed(entry, attribute)
            return Object(entries, flags_over(entries.values()), None if type.dynamic or type.optional else type)
        if wanted is MapType:
            for step, entry in tree.items():
                entries[normalize(step)] = _typed(entry, type.element)
        else:
            for step, item in enumerate(tree):
                items.append(_typed(item, type.elements[step] if wanted is TupleType else type.element))
    except ConversionError as problem:
        raise problem.inside(step, element=wanted is MapType).concealed() from None
    return make_tuple(items) if wanted is TupleType else decoded_collection(type, items, entries)


def decoded_collection(type: CollectionType, items: list[Value], entries: dict[str, Value]) -> Value:
    """The collection of elements that were each decoded as its element type: `entries` for a map, otherwise `items`."""
    if type.dynamic and (items or entries):
        return convert(make_object(entries) if entries else make_tuple(items), type)
    if isinstance(type, MapType):
        return make_map(type.element, entries)
    return make_list(type.element, items) if isinstance(type, ListType) else make_set(type.element, items)
