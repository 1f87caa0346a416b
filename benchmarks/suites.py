"""What each suite measures by default, and the targets that the figures are held against."""

from collections.abc import Collection, Sequence

from msgspec import Struct

OPERATIONS = ("cold-plan", "plan", "apply", "saved-apply", "re-plan", "destroy")
"""In the order in which they run. `cold-plan` is a plan with walker's caches empty.

`saved-apply` applies a plan that was made beforehand."""

WALKER = "walker"
WALKER_BY_INSTANCE = "walker-by-instance"
PEERS = {"terraform": "Terraform", "tofu": "OpenTofu"}
TOOLS = {WALKER: "walker", WALKER_BY_INSTANCE: "walker -order=instance", **PEERS, "graphlib": "graphlib"}


class Series(Struct, frozen=True):
    """One workload, at these sizes for each operation."""

    workload: str
    sizes: dict[str, tuple[int, ...]]
    tools: tuple[str, ...] = (WALKER,)
    resizable: bool = True


class Case(Struct, frozen=True):
    """What one tool does in one folder."""

    suite: str
    workload: str
    n: int
    tool: str
    operations: tuple[str, ...]


def _beside_peers(workload: str, *plans: int, cold: tuple[int, ...] = ()) -> Series:
    saved = (1000,) if workload in ("flat", "modules") else ()
    sizes = {"cold-plan": cold, "plan": plans, "apply": (1000,), "saved-apply": saved, "re-plan": (1000,)}
    return Series(workload, sizes, (WALKER, *PEERS))


def _alone(workload: str, *sizes: int, cold: bool = False) -> Series:
    return Series(workload, dict.fromkeys(("cold-plan",) * cold + ("plan", "apply", "re-plan", "destroy"), sizes))


SUITES = {
    "peers": (
        _beside_peers("flat", 4, 100, 1000, 4000, cold=(4,)),
        *(_beside_peers(workload, 100, 1000, 4000) for workload in ("nested", "modules", "chain")),
        _beside_peers("plugin", 1000),
        Series("stragglers", {"apply": (32,)}, (WALKER, WALKER_BY_INSTANCE, *PEERS), resizable=False),
    ),
    "scale": (
        _alone("flat", 10_000, 100_000, 1_000_000),
        *(_alone(workload, 20_000, 200_000) for workload in ("nested", "modules", "chain")),
    ),
    "shapes": (
        *(_alone(name, 1000, 10_000) for name in ("element", "lookup", "shared_map", "depends_on", "for_each_chain")),
        *(_alone(workload, 500, 5000, cold=True) for workload in ("blocks", "moved")),
    ),
    "walk": tuple(Series(shape, {"walk": (100_000,)}, (WALKER, "graphlib")) for shape in ("wide", "deep", "nested")),
}

SCRIPTS = ("fleet", "project_scale", "stack", "mocked_tests")
"""Further suites, each a module of this package that measures and prints for itself."""

SPEEDUPS = {
    ("chain", "plan", 4000): 50,
    ("modules", "plan", 4000): 40,
    ("nested", "plan", 4000): 7,
    ("flat", "plan", 4000): 3,
    ("plugin", "plan", 1000): 2,
    ("flat", "plan", 4): 1 / 2,
    ("chain", "apply", 1000): 15,
    ("modules", "apply", 1000): 5,
    ("nested", "apply", 1000): 1.5,
    ("flat", "apply", 1000): 1.5,
    ("plugin", "apply", 1000): 1.5,
    ("modules", "saved-apply", 1000): 5,
    ("flat", "saved-apply", 1000): 2,
}
"""The least that the faster peer's time should be, as a multiple of walker's."""
SPEEDUPS_BY_INSTANCE = {("stragglers", "apply", 32): 3.0}
TENFOLD_COST = 12
PLAN_BYTES = {("flat", 1_000_000): 2500}
"""The most peak memory for each instance."""
WALK_MICROSECONDS = 10


def cases(
    suite: str,
    *,
    tools: Collection[str],
    workloads: Collection[str] = (),
    sizes: Sequence[int] = (),
    operations: Collection[str] = (),
) -> list[Case]:
    """Empty choices mean the suite's own. `sizes` replace the suite's, and the other choices narrow it."""
    found = []
    for series in SUITES[suite]:
        if workloads and series.workload not in workloads:
            continue
        by_size: dict[int, list[str]] = {}
        for operation, usual in series.sizes.items():
            if usual and (not operations or operation in operations):
                for n in dict.fromkeys(sizes if sizes and series.resizable else usual):
                    by_size.setdefault(n, []).append(operation)
        for n, wanted in sorted(by_size.items()):
            for tool in series.tools:
                # A peer has no caches to empty.
                chosen = tuple(each for each in wanted if tool == WALKER or each != "cold-plan")
                if tool in tools and chosen:
                    found.append(Case(suite, series.workload, n, tool, chosen))
    return found
