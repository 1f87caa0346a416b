"""Addresses of modules, resources and providers. Each prints as Terraform prints it.

A resource is named at four depths: the block in the configuration (`ResourceBlock`), that block within one instance
of its module (`ModuleResource`), one of its instances (`ResourceInstance`), and one real object of that instance,
current or deposed (`ResourceObject`).
"""

from enum import Enum
from typing import Final, TypeAlias

from msgspec import Struct

from walker.values.quoting import quote

InstanceKey: TypeAlias = int | str | None


def key_text(key: InstanceKey) -> str:
    if key is None:
        return ""
    return f"[{quote(key)}]" if isinstance(key, str) else f"[{key}]"


def key_order(key: InstanceKey) -> tuple[int, int | str]:
    """Sorts no key first, then numbers, then strings."""
    return (0, 0) if key is None else (2, key) if isinstance(key, str) else (1, key)


class Mode(Enum):
    """What kind of block declares a resource. An action is addressed and expanded like one."""

    MANAGED = "managed"
    DATA = "data"
    EPHEMERAL = "ephemeral"
    ACTION = "action"

    # Enum's own hash is a Python function, and this one is hashed with every address.
    __hash__ = object.__hash__


class ModulePath(Struct, frozen=True, gc=False, cache_hash=True):
    """A module in the configuration: the names of the calls that lead to it."""

    calls: tuple[str, ...] = ()

    def child(self, call: str) -> "ModulePath":
        return ModulePath((*self.calls, call))

    @property
    def parent(self) -> "ModulePath":
        return ModulePath(self.calls[:-1])

    def __str__(self) -> str:
        return ".".join(f"module.{call}" for call in self.calls)


class ModuleInstance(Struct, frozen=True, gc=False, cache_hash=True):
    """One instance of a module: each call that leads to it, with its key."""

    steps: tuple[tuple[str, InstanceKey], ...] = ()

    def child(self, call: str, key: InstanceKey = None) -> "ModuleInstance":
        return ModuleInstance((*self.steps, (call, key)))

    @property
    def parent(self) -> "ModuleInstance":
        return ModuleInstance(self.steps[:-1])

    @property
    def path(self) -> ModulePath:
        return ModulePath(tuple([call for call, _ in self.steps]))

    @property
    def prefix(self) -> str:
        """What the address of anything in this module starts with."""
        return "".join([f"module.{call}{key_text(key)}." for call, key in self.steps]) if self.steps else ""

    def order(self) -> tuple[object, ...]:
        """A sort key: shallower modules first, as Terraform lists them."""
        return (len(self.steps), *[(call, key_order(key)) for call, key in self.steps])

    def __str__(self) -> str:
        return self.prefix[:-1]


ROOT_PATH: Final = ModulePath()
ROOT: Final = ModuleInstance()


class Resource(Struct, frozen=True, gc=False, cache_hash=True):
    """A resource as its own module names it."""

    mode: Mode
    type: str
    name: str

    def order(self) -> tuple[bool, str, str]:
        """A sort key: data resources first."""
        return (self.mode is not Mode.DATA, self.type, self.name)

    def __str__(self) -> str:
        name = f"{self.type}.{self.name}"
        return name if self.mode is Mode.MANAGED else f"{self.mode.value}.{name}"


class ResourceBlock(Struct, frozen=True, gc=False, cache_hash=True):
    module: ModulePath
    resource: Resource

    def __str__(self) -> str:
        return f"{self.module}.{self.resource}" if self.module.calls else str(self.resource)


class ModuleResource(Struct, frozen=True, gc=False):
    module: ModuleInstance
    resource: Resource

    @property
    def block(self) -> ResourceBlock:
        return ResourceBlock(self.module.path, self.resource)

    def instance(self, key: InstanceKey = None) -> "ResourceInstance":
        return ResourceInstance(self.module, self.resource, key)

    def __str__(self) -> str:
        return f"{self.module.prefix}{self.resource}"


class ResourceInstance(Struct, frozen=True, gc=False):
    module: ModuleInstance
    resource: Resource
    key: InstanceKey = None

    @property
    def block(self) -> ResourceBlock:
        return ResourceBlock(self.module.path, self.resource)

    @property
    def whole(self) -> ModuleResource:
        return ModuleResource(self.module, self.resource)

    def order(self) -> tuple[object, ...]:
        return (self.module.order(), self.resource.order(), key_order(self.key))

    def __str__(self) -> str:
        return f"{self.module.prefix}{self.resource}{key_text(self.key)}"


class ResourceObject(Struct, frozen=True, gc=False):
    instance: ResourceInstance
    deposed: str | None = None

    def __str__(self) -> str:
        return f"{self.instance} (deposed object {self.deposed})" if self.deposed else str(self.instance)


Target: TypeAlias = ModuleInstance | ModuleResource | ResourceInstance
"""What a person can name in `-target`, a `moved` block or a state command. A last step with no key names them all."""

DEFAULT_HOST: Final = "registry.terraform.io"


class ProviderSource(Struct, frozen=True, gc=False, cache_hash=True):
    host: str
    namespace: str
    type: str

    def __str__(self) -> str:
        return f"{self.host}/{self.namespace}/{self.type}"

    def is_named(self, name: str) -> bool:
        """Whether a user could mean this provider by a name: its type, its namespace and type, or all of it."""
        return name in (self.type, f"{self.namespace}/{self.type}", str(self))


BUILTIN_PROVIDER: Final = ProviderSource("terraform.io", "builtin", "terraform")


class ProviderAddress(Struct, frozen=True, gc=False, cache_hash=True):
    """One provider configuration, as the state names it. With a `key`, one instance of a block that has `for_each`."""

    module: ModulePath
    source: ProviderSource
    alias: str | None = None
    key: str | None = None

    def instance(self, key: str | None) -> "ProviderAddress":
        """Another instance of the same block, or with None the block itself."""
        return self if key == self.key else ProviderAddress(self.module, self.source, self.alias, key)

    def __str__(self) -> str:
        parts = (str(self.module), f'provider["{self.source}"]', self.alias)
        return ".".join(filter(None, parts)) + key_text(self.key)
