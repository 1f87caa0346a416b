"""`Workspace.watch`: each plan equals a fresh one, and asks providers only about what an edit reached."""

from contextlib import asynccontextmanager
from random import Random

import anyio
import pytest

import walker
from tests.engine.recorded_cloud import RecordedCloud, thing, things


@pytest.fixture
def box():
    return RecordedCloud()


@pytest.fixture
def workspace(tmp_path, box):
    return walker.Workspace(tmp_path, providers=box.providers, env={})


@asynccontextmanager
async def watching(workspace, **arguments):
    """Gives a call that waits for the next result."""
    send, receive = anyio.create_memory_object_stream(100)
    stop = anyio.Event()
    with send, receive, anyio.fail_after(120):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: workspace.watch(send.send, stop=stop, **arguments))
            yield receive.receive
            stop.set()


def outcome(result):
    if isinstance(result, walker.WalkerError):
        return sorted((found.summary, found.detail, found.address or "") for found in result.diagnostics)
    return result.to_json() | {"timestamp": None, "warnings": [found.summary for found in result.warnings]}


async def fresh(workspace, **arguments):
    try:
        return await workspace.plan(**arguments)
    except walker.WalkerError as problem:
        return problem


def values(plan):
    return {change.address: change.after and change.after["value"] for change in plan.changes}


def random_files(dice):
    word = lambda: dice.choice(["red", "green", "blue"])  # noqa: E731
    value = lambda: dice.choice(  # noqa: E731
        [
            f'"{word()}"',
            "var.size",
            'file("note.txt")',
            'templatefile("note.tpl", { size = var.size })',
            'join(",", fileset(".", "extra/*"))',
            "data.box_file.named.value",
            "module.child.out",
            'sensitive("red")',
            "terraform_data.late.output",
        ]
    )
    root = [
        f'provider "box" {{ account = "{dice.choice(["main"] * 4 + ["other"])}" }}\n',
        'variable "size" { default = "small" }\ndata "box_file" "named" { name = "named.txt" }\n',
        f'module "child" {{ source = "./child" }}\nresource "terraform_data" "late" {{ input = "{word()}" }}\n',
        things("a", dice.randrange(4), value()),
        thing("b", value(), dice.choice(["", "", "lifecycle { ignore_changes = [value] }"])),
        thing("c", dice.choice(["box_thing.b.value", value()])),
    ]
    moved = thing("e", name='"d"') + "moved {\nfrom = box_thing.d\nto = box_thing.e\n}\n"
    return {
        "main.tf": "".join(root),
        "more.tf": dice.choice([thing("d"), thing("d", value()), moved, "", "resource {", thing("d", "var.nothing")]),
        "child/main.tf": thing("inner", f'"{word()}"') + 'output "out" { value = box_thing.inner.value }\n',
        "note.txt": word(),
        "note.tpl": word() + "-${size}",
        "named.txt": word(),
        f"extra/{word()}": "",
        "size.auto.tfvars": f'size = "{word()}"\n',
    }


@pytest.mark.parametrize("seed", range(8))
async def test_after_any_edits_it_equals_a_fresh_plan(workspace, write, box, seed):
    dice = Random(seed)
    write(random_files(dice) | {"more.tf": thing("d")})
    await workspace.apply(await workspace.plan())
    box.values = {key: dice.choice([value, value, "drifted", None]) for key, value in box.values.items()}
    options = dice.choice([{}, {}, {"minimal_refresh": True}, {"refresh_only": True}])
    async with watching(workspace, **options) as following:
        shown = outcome(await following())
        for _ in range(12):
            files = random_files(dice)
            write(dict(dice.sample(sorted(files.items()), dice.randint(1, 3))))
            # An edit that a plan did not read sets off no other, so the last one shown must then still be right.
            if (expected := outcome(await fresh(workspace, **options))) != shown:
                while (shown := outcome(await following())) != expected:
                    pass
    assert (shown, box.opened) == (expected, box.closed)


async def test_providers_stay_up_and_are_asked_only_about_what_the_edit_reached(workspace, write, box):
    write({"main.tf": things("a", 20) + thing("b", 'file("note")') + thing("c", "box_thing.b.value"), "note": "old"})
    await workspace.apply(await workspace.plan())
    async with watching(workspace) as following:
        first, opened = await following(), box.opened
        box.forget_calls()
        write({"note": "new"})
        second = await following()
        assert values(second) == {"box_thing.b": "new", "box_thing.c": "new"}
        assert (box.calls, box.opened) == ([("plan", "b"), ("plan", "c")], opened)
        assert second.refreshed_at == first.refreshed_at


async def test_it_holds_no_lock_and_refreshes_again_after_an_apply(workspace, write, box):
    write({"main.tf": thing("a") + thing("b")})
    await workspace.apply(await workspace.plan())
    box.values["main", "a"] = "drifted"
    async with watching(workspace) as following:
        first = await following()
        assert values(first) == {"box_thing.a": "v"}
        await workspace.apply(await workspace.plan(replace=["box_thing.b"]))
        await workspace.forget("box_thing.b")
        write({"main.tf": thing("a")})
        second = await following()
        assert (values(second), second.refreshed_at > first.refreshed_at) == ({}, True)


async def test_a_provider_that_crashed_is_replaced_for_the_next_plan(workspace, write, box):
    async def crash():
        raise RuntimeError("gone")

    write({"main.tf": thing("a")})
    box.hooks["plan"] = crash
    async with watching(workspace) as following:
        assert "Provider crashed" in str(await following())
        box.hooks.clear()
        write({"main.tf": thing("a", '"w"')})
        assert (values(await following()), box.opened, box.closed) == ({"box_thing.a": "w"}, 2, 1)


async def test_a_file_or_a_module_that_was_missing_is_watched_for(workspace, write):
    write({"main.tf": 'module "m" { source = "./m" }'})
    async with watching(workspace) as following:
        assert isinstance(await following(), walker.WalkerError)
        write({"m/main.tf": thing("a", 'file("note")')})
        assert "note" in str(await following())
        write({"note": "here"})
        assert values(await following()) == {"module.m.box_thing.a": "here"}


LOOKUP = 'data "box_file" "f" { name = "named" }\n' + thing("a", "data.box_file.f.value")


async def test_so_is_a_file_that_a_provider_missed(workspace, write):
    write({"main.tf": LOOKUP})
    async with watching(workspace) as following:
        assert "No such file" in str(await following())
        write({"named": "here"})
        assert values(await following()) == {"box_thing.a": "here"}


async def test_a_save_during_a_plan_is_not_lost(workspace, write, box):
    async def save():
        box.hooks.clear()
        write({"named": "new"})

    write({"main.tf": LOOKUP, "named": "old"})
    box.hooks["plan"] = save
    async with watching(workspace) as following:
        assert [values(await following()) for _ in range(2)] == [{"box_thing.a": "old"}, {"box_thing.a": "new"}]


async def test_a_named_file_that_is_written_as_it_was_is_not_read_again(workspace, write, box):
    write({"main.tf": LOOKUP, "named": "same"})
    async with watching(workspace) as following:
        await following()
        write({"named": "same", "more.tf": thing("b")})
        assert (len(values(await following())), box.names("data")) == (2, ["named"])


async def test_an_object_that_names_a_file_is_read_again_when_that_changes(workspace, write, box):
    write({"main.tf": thing("a", name='"made.txt"'), "made.txt": "one"})
    await workspace.apply(await workspace.plan())
    async with watching(workspace) as following:
        assert values(await following()) == {}
        box.values["main", "made.txt"] = "edited"
        write({"made.txt": "two"})
        assert values(await following()) == {"box_thing.a": "v"}


async def test_arguments_that_name_an_unwatched_folder_are_planned_every_time(workspace, write, box):
    write({"main.tf": thing("root", '"."') + thing("far", '"/dev"') + thing("cloud", '"/"')})
    await workspace.apply(await workspace.plan())
    async with watching(workspace) as following:
        await following()
        box.forget_calls()
        write({"more.tf": ""})
        await following()
        assert (box.names("plan"), box.names("read")) == (["far", "root"], [])


async def test_its_plans_are_neither_saved_nor_applied(workspace, write, tmp_path):
    write({"main.tf": thing("a")})
    async with watching(workspace) as following:
        plan = await following()
    with pytest.raises(ValueError, match="cannot be saved"):
        plan.save(tmp_path / "plan")
    with pytest.raises(ValueError, match="cannot be applied"):
        await workspace.apply(plan)
