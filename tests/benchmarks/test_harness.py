"""The benchmark harness: what it runs, what it calls the same plan, and what it makes of the figures."""

import json
import os
import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from benchmarks.__main__ import main
from benchmarks.bare_walk import WALKERS, shape
from benchmarks.budget import fitting, split
from benchmarks.chart import chart
from benchmarks.configurations import earlier_configuration, write_configuration
from benchmarks.measure import Effort
from benchmarks.results import Figure, Results
from benchmarks.sameness import fingerprint
from benchmarks.suites import SPEEDUPS, SUITES, TOOLS, cases
from benchmarks.tables import markdown
from benchmarks.timing import Failed, GaveUp, timed
from benchmarks.tools import child_environment, installed_tools
from walker.cli.program import run

PLAN = """{tool} will perform the following actions:

  # terraform_data.{first} will be created
  + resource "terraform_data" "item" {{
      + input = "one"
    }}

  # terraform_data.{second} will be created
  + resource "terraform_data" "item" {{
      + input = "two"
    }}

Plan: 2 to add, 0 to change, 0 to destroy.

Changes to Outputs:
  + total = {total}
"""


def printed(tool="walker", first="a", second="b", total=2):
    return fingerprint(PLAN.format(tool=tool, first=first, second=second, total=total).encode().splitlines(True))


def figure(tool, *seconds, suite="peers", workload="chain", n=4000, **more):
    return Figure(suite, workload, "plan", n, tool, f"{tool} 1", list(seconds), **more)


def table(*figures):
    return markdown(Results("a machine", figures=list(figures)))


def bench(out, *arguments):
    return CliRunner().invoke(main, [*arguments, "--repeats=1", f"--out={out}"], catch_exceptions=False)


def test_the_fingerprint_ignores_prose_but_not_values_addresses_or_outputs():
    assert printed("Terraform") == printed()
    assert len({printed(), printed(first="c"), printed(first="b", second="a"), printed(total=3)}) == 4
    assert fingerprint([b"Usage: walker\n"]) is None


def test_the_default_run_measures_every_target():
    planned = {(c.workload, each, c.n) for c in cases("peers", tools=TOOLS) for each in c.operations}
    assert planned >= SPEEDUPS.keys()


def test_a_slow_run_is_repeated_less():
    effort = Effort(repeats=3, repeat_seconds=4, limit=100)
    assert [effort.wants_another(runs) for runs in ([], [1], [1, 1], [1, 1, 1], [3])] == [True] * 3 + [False] * 2


def test_the_largest_sizes_go_last_and_only_as_far_as_they_fit():
    always, (plan, rest) = split(cases("scale", tools=TOOLS, workloads=["chain"]))
    assert ([case.n for case in always], plan.operations) == ([20_000], ("plan",))
    tenths = Results(
        "", figures=[Figure("scale", "chain", each, 20_000, "walker", "", [3]) for each in rest.operations]
    )
    assert [fitting(rest, tenths, seconds) for seconds in (29, 61)] == [(), ("apply", "re-plan")]


def test_what_there_is_no_time_for_is_named(tmp_path):
    done = bench(tmp_path, "scale", "-w", "flat", "-n", "1000000", "-o", "apply", "--minutes=0")
    assert "python -m benchmarks scale -w flat -n 1000000 -t walker -o apply --minutes inf" in done.output


def test_the_ratio_is_of_medians_against_the_faster_peer():
    peers = figure("terraform", 90, fingerprint="a"), figure("tofu", 60, fingerprint="a")
    assert "| 60x | 50x, met | yes |" in table(figure("walker", 0.5, 1, 9, fingerprint="a"), *peers)
    assert "| 30x | 50x, **missed** | **NO** |" in table(figure("walker", 2, fingerprint="b"), *peers)


def test_a_peer_that_was_given_up_gives_a_bound_and_never_a_miss():
    late = figure("terraform", gave_up_after=120)
    assert "| over 120 s | over 120x | 50x, met |  |" in table(figure("walker", 1), late)
    assert "| over 12x | 50x |  |" in table(figure("walker", 10), late)


def test_growth_and_memory_are_held_against_their_targets():
    flat = {"suite": "scale", "workload": "flat"}
    text = table(figure("walker", 2, n=10**5, **flat), figure("walker", 26, n=10**6, peak_bytes=2 * 10**9, **flat))
    assert "| 2,000 (at most 2,500), met | 13.0x, **missed** |" in text


def test_the_chart_has_a_point_for_each_finished_plan():
    figures = [figure("walker", 0.2, n=100), figure("walker", 30, suite="scale", n=200_000), figure("tofu", 80)]
    picture = ElementTree.fromstring(chart(Results("a <machine>", figures=[*figures, figure("terraform")])))
    small, large, peer = ((float(dot.get("cx")), float(dot.get("cy"))) for dot in sorted_dots(picture))
    assert small[0] < peer[0] < large[0]
    assert small[1] > large[1] > peer[1]
    assert chart(Results("a machine")) is None


def sorted_dots(picture):
    return sorted(picture.findall("{*}circle"), key=lambda dot: -float(dot.get("cy")))


def test_a_process_is_given_up_at_the_limit_and_a_failure_says_why(tmp_path):
    with pytest.raises(GaveUp):
        timed([sys.executable, "-c", "import signal; signal.pause()"], tmp_path, {}, tmp_path / "out", 0.05)
    with pytest.raises(Failed, match="exit status 1: no good"):
        timed([sys.executable, "-c", "raise SystemExit('no good')"], tmp_path, {}, tmp_path / "out", 60)


def test_walker_is_named_as_itself_and_not_as_the_terraform_that_it_stands_for():
    assert installed_tools()["walker"].version.startswith("walker v")


def test_children_do_not_inherit_settings_that_would_skew_them(monkeypatch):
    skewing = {"PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "TF_LOG", "TF_CLI_ARGS", "WALKER_LOG"}
    for name in (*skewing, "TF_CLI_CONFIG_FILE"):
        monkeypatch.setenv(name, "1")
    assert not skewing & child_environment().keys()
    assert "TF_CLI_CONFIG_FILE" in child_environment()


@pytest.mark.parametrize("workload", [series.workload for suite in ("scale", "shapes") for series in SUITES[suite]])
def test_a_workload_has_as_many_instances_as_it_is_asked_for(workload, tmp_path, capsys):
    settings = {"directory": tmp_path, "environ": {"PATH": os.environ["PATH"]}}
    if earlier := earlier_configuration(workload, 100):
        (tmp_path / "main.tf").write_text(earlier)
        assert run(["apply", "-auto-approve"], **settings) == 0
        capsys.readouterr()
    write_configuration(workload, 100, tmp_path)
    assert run(["plan", "-no-color"], **settings) == 0
    assert capsys.readouterr().out.count(" has moved to " if earlier else " will be created") == 100


@pytest.mark.parametrize("tool", WALKERS)
@pytest.mark.parametrize("name", ["wide", "deep", "nested"])
async def test_each_bare_walk_runs_every_node_once(tool, name):
    ran = []

    async def leaf():
        ran.append(None)

    await WALKERS[tool](shape(name, 250, leaf))()
    assert len(ran) == 250


def test_parts_of_a_run_add_up_and_are_compared_with_each_other(tmp_path, terraform):
    part = ("peers", "-w", "chain", "-n", "4", "-o", "apply", "-o", "re-plan")
    for tool in ("walker", "terraform"):
        done = bench(tmp_path, *part, "-t", tool)
        assert done.exit_code == 0, done.output
    assert len(json.loads((tmp_path / "results.json").read_text())["figures"]) == 4
    assert (tmp_path / "results.md").read_text().count("| yes |") == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["results.json", "results.md"]


@pytest.mark.parametrize(("held", "said"), [("{", "Cannot read"), ('{"hardware": "an abacus"}', "other hardware")])
def test_results_that_cannot_be_added_to_are_left_alone(tmp_path, held, said):
    (tmp_path / "results.json").write_text(held)
    done = bench(tmp_path, "walk")
    assert (done.exit_code, said in done.output, (tmp_path / "results.json").read_text()) == (1, True, held)
