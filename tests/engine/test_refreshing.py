"""When objects are refreshed, which of them, and how many at once."""

from functools import partial
from random import Random

import anyio
import pytest

import walker
from tests.engine.recorded_cloud import RecordedCloud, thing, things

CHAIN = thing("a") + thing("b", "box_thing.a.value") + thing("c", "box_thing.b.value")


@pytest.fixture
def cloud():
    return RecordedCloud()


@pytest.fixture
def applied(tmp_path, write, cloud):
    async def applied(text):
        write({"main.tf": text})
        workspace = walker.Workspace(tmp_path, providers=cloud.providers, env={})
        await workspace.apply(await workspace.plan())
        cloud.forget_calls()
        return workspace

    return applied


def actions(plan):
    return {change.address: change.action for change in plan.changes}


async def idle():
    await anyio.wait_all_tasks_blocked()


async def test_an_object_is_read_while_its_block_still_waits_for_another(applied, cloud):
    workspace = await applied(CHAIN)
    cloud.hooks["read", "a"] = cloud.started["read", "c"].wait
    cloud.values["main", "c"] = "drifted"
    with anyio.fail_after(30):
        plan = await workspace.plan()
    assert (actions(plan), cloud.names("read")) == ({"box_thing.c": "update"}, ["a", "b", "c"])


@pytest.mark.parametrize(
    ("first", "waiting"),
    [
        ('ephemeral "box_tunnel" "t" {}', "depends_on = [ephemeral.box_tunnel.t]"),
        ('data "box_file" "f" { name = "main.tf" }', "depends_on = [data.box_file.f]"),
    ],
)
async def test_no_read_overtakes_what_may_prepare_the_way_for_it(applied, cloud, first, waiting):
    workspace = await applied(f"{first}\n{thing('a', more=waiting)}{thing('b', 'box_thing.a.value')}")
    seen = []

    async def slowly():
        await idle()
        seen.extend(cloud.names("read"))

    cloud.hooks |= {"open": slowly, "data": slowly}
    await workspace.plan()
    assert (seen, cloud.names("read")) == ([], ["a", "b"])


async def test_a_provider_that_depends_on_a_change_is_not_asked_early(applied, cloud, write):
    def text(note):
        aimed = 'provider "box" { account = terraform_data.account.triggers_replace }\n'
        return (
            f'resource "terraform_data" "account" {{\ninput = "{note}"\ntriggers_replace = "main"\n}}\n{aimed}{CHAIN}'
        )

    workspace = await applied(text("old"))
    write({"main.tf": text("new")})
    cloud.hooks["read"] = idle
    await workspace.plan()
    assert cloud.peak["read"] == 1


async def test_nor_is_one_that_depends_on_a_read_at_apply(applied, cloud, write):
    def text(name):
        lookup = (
            f'provider "box" {{ alias = "first" }}\ndata "box_file" "f" {{\nprovider = box.first\nname = {name}\n}}\n'
        )
        return lookup + 'provider "box" { account = data.box_file.f.value }\n' + CHAIN

    write({"account": "main"})
    workspace = await applied(text('"account"'))
    write({"main.tf": text('timestamp() == "" ? "other" : "account"')})
    cloud.hooks["read"] = idle
    await workspace.plan()
    assert cloud.peak["read"] == 1


async def test_an_early_read_warns_only_if_its_turn_comes(applied, cloud, write):
    workspace = await applied(CHAIN + things("d", 2))
    late = 'resource "terraform_data" "late" { input = length(box_thing.c.value) }\n'
    write({"main.tf": CHAIN + late + things("d", "terraform_data.late.output")})
    cloud.hooks["read", "a"], cloud.warns = idle, True
    plan = await workspace.plan(allow_deferral=True)
    assert "d0" in cloud.names("read")
    assert sorted(found.detail for found in plan.warnings if found.summary == "Read") == ["a", "b", "c"]


async def test_what_a_plan_leaves_out_or_forgets_is_not_read(applied, cloud, write):
    workspace = await applied(thing("a") + things("b", 3, "box_thing.a.value") + thing("c", "box_thing.a.value"))
    cloud.hooks["read"] = idle
    await workspace.plan(targets=["box_thing.b[1]"])
    assert cloud.names("read") == ["a", "b1"]
    cloud.forget_calls()
    write({"main.tf": thing("a") + things("b", 0, "box_thing.a.value", "lifecycle { destroy = false }")})
    await workspace.plan()
    assert cloud.names("read") == ["a", "c"]


async def test_the_failure_of_an_early_read_is_reported_only_if_its_turn_comes(applied, cloud):
    workspace = await applied(CHAIN)
    cloud.hooks["read", "a"] = idle
    cloud.values |= {("main", "b"): "unreadable", ("main", "c"): "unreadable"}
    with pytest.raises(walker.WalkerError) as raised:
        await workspace.plan()
    assert [found.address for found in raised.value.diagnostics] == ["box_thing.b"]


@pytest.mark.parametrize("seed", range(12))
async def test_any_pace_gives_the_plan_and_the_reads_of_one_at_a_time(applied, cloud, write, seed):
    dice = Random(seed)
    needs = [dice.sample(range(n), min(n, dice.randrange(3))) for n in range(8)]

    def text():
        values = (f'"v{"".join(f"${{length(box_thing.r{m}_)}}" for m in each)}"' for each in needs)
        return "".join(things(f"r{n}_", dice.randrange(5), value) for n, value in enumerate(values))

    async def a_while():
        for _ in range(dice.randrange(12)):
            await anyio.lowlevel.checkpoint()

    workspace = await applied(text())
    write({"main.tf": text()})
    cloud.values = {key: dice.choice([value, value, "drifted", None]) for key, value in cloud.values.items()}
    cloud.hooks["read"] = a_while
    mode = dice.choice([{}, {}, {"destroy": True}, {"refresh_only": True}, {"targets": ["box_thing.r7_"]}])
    outcomes = []
    for pace, most in (
        ({"parallelism": 1}, 1),
        ({"parallelism": 3}, 3),
        ({"parallelism": "auto", "limits": {"box": 2}}, 2),
    ):
        cloud.forget_calls()
        document = (await workspace.plan(**pace, **mode)).to_json()
        outcomes.append((document | {"timestamp": None}, cloud.names("read")))
        assert cloud.peak["any"] <= most
    assert outcomes[1:] == outcomes[:1] * 2


async def test_auto_widens_reads_and_keeps_writes_at_ten(applied, cloud, write):
    workspace = await applied(things("a", 150))
    write({"main.tf": things("a", 150, '"new"')})
    cloud.hooks |= {"read": partial(anyio.sleep, 0.05), "apply": partial(anyio.sleep, 0.002)}
    await workspace.apply(await workspace.plan(parallelism="auto"), parallelism="auto")
    assert cloud.peak["read"] > 10 >= cloud.peak["apply"]


async def test_a_minimal_refresh_reads_only_what_would_change(applied, cloud, write):
    workspace = await applied(CHAIN + thing("gone") + thing("same") + thing("already") + thing("asked"))
    changed = CHAIN.replace('"v"', '"w"').replace("box_thing.b.value", '"v"')
    write({"main.tf": changed + thing("same") + thing("already", '"w"') + thing("asked") + thing("new")})
    cloud.values |= {("main", "same"): "drifted", ("main", "already"): "w", ("main", "b"): None}
    plan = await workspace.plan(minimal_refresh=True, replace=["box_thing.asked"])
    assert cloud.names("read") == ["a", "already", "asked", "b", "gone"]
    expected = {"a": "update", "b": "create", "gone": "delete", "new": "create", "asked": "delete-then-create"}
    assert actions(plan) == {f"box_thing.{name}": action for name, action in expected.items()}
    await workspace.apply(plan)
    assert actions(await workspace.plan()) == {"box_thing.same": "update"}


async def test_a_minimal_refresh_reads_what_has_another_provider_configuration(applied, cloud, write):
    other = 'provider "box" {\nalias = "other"\naccount = "other"\n}\n' + thing("b")
    workspace = await applied(other + thing("a"))
    write({"main.tf": other + thing("a", more="provider = box.other")})
    plan = await workspace.plan(minimal_refresh=True)
    assert (actions(plan), cloud.names("read")) == ({"box_thing.a": "create"}, ["a"])


async def test_a_minimal_refresh_drops_the_warnings_of_a_plan_from_a_stale_object(applied, cloud, write):
    workspace = await applied(thing("a") + thing("b"))
    write({"main.tf": thing("a", '"w"') + thing("b")})
    cloud.values["main", "a"], cloud.warns = "z", True
    plan = await workspace.plan(minimal_refresh=True)
    assert sorted(found.detail for found in plan.warnings) == ["a", "v to v", "z to w"]


async def test_a_minimal_refresh_reads_what_has_a_newer_schema(applied, cloud, tmp_path):
    await applied(CHAIN)
    cloud.version, cloud.values["main", "c"] = 1, "drifted"
    plan = await walker.plan(tmp_path, providers=cloud.providers, minimal_refresh=True)
    assert (actions(plan), cloud.names("read")) == ({"box_thing.c": "update"}, ["a", "b", "c"])
