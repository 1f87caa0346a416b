"""`-watch`, `-minimal-refresh` and `-parallelism=auto` as the command takes and shows them."""

import os
import re
import shutil
import signal
from functools import partial

import pytest

DRIFT = "Drift elsewhere was not looked for."


def resource(value):
    return {"main.tf": f'resource "terraform_data" "a" {{ input = {value} }}\n'}


def next_plan(child):
    lines = []
    for line in child.stdout:
        lines.append(line)
        if "Watching for changes" in line:
            return "".join(lines)
    pytest.fail(child.stderr.read())


def test_a_watch_outlives_a_mistake_and_ends_quietly(spawn, write, tmp_path):
    write(resource('"one"'))
    child = spawn("plan", "-watch", "-no-color")
    assert re.search(r'input += "one"(?s:.*)The refresh is \d+ seconds? old', next_plan(child))
    write(resource("var.missing"))
    assert "Plan:" not in next_plan(child)
    write(resource('"two"'))
    assert re.search(r'main.tf changed\.(?s:.*)input += "two"', next_plan(child))
    child.send_signal(signal.SIGINT)
    assert (child.wait(60), child.stderr.read().count("Error:")) == (0, 1)
    assert os.listdir(tmp_path) == ["main.tf"]


def test_a_watch_follows_the_project_file(spawn, write):
    def project(size):
        return f'workspace "app" {{\nconfig = "./app"\nvariables = {{ size = "{size}" }}\n}}\n'

    module = 'variable "size" {}\noutput "size" { value = var.size }\n'
    write({".terraform-project.hcl": project("small"), "app/main.tf": module})
    child = spawn("plan", "-watch", "-no-color", "-workspace=app")
    assert '"small"' in next_plan(child)
    write({".terraform-project.hcl": project("large")})
    assert '"large"' in next_plan(child)


def test_a_watch_does_not_chase_the_files_that_a_provider_writes(spawn, write, walker, provider_mirror, tmp_path):
    archive = 'data "archive_file" "z" {\ntype = "zip"\nsource_dir = "code"\noutput_path = "z.zip"\n}\n'
    outputs = 'output "sum" { value = data.archive_file.z.output_md5 }\noutput "there" { value = fileexists("z.zip") }'
    write({"main.tf": archive + outputs, "code/a.py": "one"})
    walker("init", TF_CLI_CONFIG_FILE=os.environ["TF_CLI_CONFIG_FILE"])
    child = spawn("plan", "-watch", "-no-color")
    first = re.search(r"sum += (.*)", next_plan(child))[1]
    write({"code/a.py": "two"})
    plans = [next_plan(child)]
    while first in plans[-1]:
        plans.append(next_plan(child))
    write({"more.tf": 'output "last" { value = 1 }'})
    while "last" not in plans[-1]:
        plans.append(next_plan(child))
    assert len(plans) < 7


def test_a_watch_follows_init_links_absolute_paths_and_provider_functions(
    spawn, write, walker, provider_mirror, tmp_path
):
    text = """terraform {
      required_providers { local = { source = "hashicorp/local" } }
    }
    data "archive_file" "z" {
      type        = "zip"
      source_dir  = abspath("../code")
      output_path = "z.zip"
    }
    output "sum" { value = data.archive_file.z.output_md5 }
    output "there" { value = provider::local::direxists("later") }
    """
    write({"root/main.tf": text, "code/a.py": "one", "library/b.py": "one"})
    (tmp_path / "code/linked").symlink_to("../library")
    init = partial(walker, "-chdir=root", "init", TF_CLI_CONFIG_FILE=os.environ["TF_CLI_CONFIG_FILE"])
    init()
    shutil.rmtree(tmp_path / "root/.terraform")
    child = spawn("-chdir=root", "plan", "-watch", "-no-color")
    assert "sum" not in next_plan(child)
    init()
    while not (found := re.search(r"sum += (.*)", shown := next_plan(child))):
        pass
    assert "there = false" in shown
    write({"library/b.py": "two"})
    while found[1] in (shown := next_plan(child)):
        pass
    assert "sum" in shown
    assert "code" not in shown
    (tmp_path / "root/later").mkdir()
    while "there = true" not in next_plan(child):
        pass


def test_a_watch_follows_the_selected_workspace(spawn, write, walker):
    write(resource("terraform.workspace"))
    child = spawn("plan", "-watch", "-no-color")
    assert '"default"' in next_plan(child)
    walker("workspace", "new", "stage")
    assert re.search(r'The workspace is "stage"(?s:.*)input += "stage"', next_plan(child))


def test_a_watch_ends_when_it_is_terminated_in_a_read(spawn, write, walker, provider_mirror, tmp_path):
    write({"main.tf": 'data "external" "e" { program = ["sh", "-c", "echo >pipe; exec sleep 60"] }\n'})
    walker("init", TF_CLI_CONFIG_FILE=os.environ["TF_CLI_CONFIG_FILE"])
    os.mkfifo(tmp_path / "pipe")
    child = spawn("plan", "-watch", "-no-color")
    (tmp_path / "pipe").read_text()
    child.terminate()
    assert (child.wait(50), "Watching" in child.stdout.read()) == (1, False)


def test_a_watch_ends_when_its_reader_has_gone(spawn, write):
    write(resource(1))
    child = spawn("plan", "-watch", "-no-color")
    next_plan(child)
    child.stdout.close()
    write(resource(2))
    assert child.wait(60) == 0


@pytest.mark.parametrize("flag", ["-out=p", "-detailed-exitcode", "-timeline=t.html", "-generate-moved-out=m.tf"])
def test_a_watch_writes_no_file(walker, write, flag):
    write(resource(1))
    assert "do not go together" in walker("plan", "-watch", flag, status=1).err


def test_a_watch_refuses_variables_from_a_pipe(spawn, write, tmp_path):
    write(resource(1))
    os.mkfifo(tmp_path / "pipe")
    child = spawn("plan", "-watch", "-no-color", "-var-file=pipe")
    assert (child.wait(60), "not a regular file" in child.stderr.read()) == (1, True)


def test_every_form_of_a_plan_says_that_drift_was_not_looked_for(walker, write):
    write(resource(1))
    walker("apply", "-auto-approve", "-minimal-refresh", "-parallelism=auto")
    unchanged = walker("plan", "-minimal-refresh").out
    assert DRIFT in unchanged
    assert not re.search("Refreshing|real objects", unchanged)
    write(resource(2))
    assert DRIFT in walker("plan", "-minimal-refresh", "-json", "-out=saved").out
    for form in ((), ("-summary",), ("-markdown",)):
        assert DRIFT in walker("show", *form, "saved").out
    assert walker("show", "-json", "saved").document["minimal_refresh"] is True
    assert DRIFT not in walker("plan").out


@pytest.mark.parametrize(
    "words", [("plan", "-refresh=false"), ("plan", "-refresh-only"), ("plan", "-destroy"), ("destroy",), ("refresh",)]
)
def test_a_minimal_refresh_is_only_for_an_ordinary_plan(walker, write, words):
    write(resource(1))
    assert "-minimal-refresh" in walker(*words, "-minimal-refresh", status=1).err


def test_the_same_mistake_in_many_instances_takes_a_line_each(walker, write):
    write({"main.tf": 'resource "terraform_data" "a" {\ncount = 40\ninput = { k = 1 }["k${count.index}"]\n}\n'})
    said = walker("plan", status=1).err
    assert said.count("Error: Invalid index") == 5
    assert '  terraform_data.a[39]: This object has no attribute with the name "k39".' in said
