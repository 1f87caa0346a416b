"""The command as a process: signals, closed pipes, terminals, and what it imports."""

import os
import pty
import signal
import subprocess
import sys

import pytest

WAITING = """
resource "terraform_data" "first" {
  provisioner "local-exec" { command = "echo waiting $((6 * 7)); read line < gate" }
}
resource "terraform_data" "second" { depends_on = [terraform_data.first] }
"""


def read_until(stream, text):
    """From a pipe or the master side of a terminal."""
    seen = b""
    while text.encode() not in seen:
        more = os.read(stream if isinstance(stream, int) else stream.fileno(), 4096)
        assert more, seen
        seen += more
    return seen.decode(errors="replace")


@pytest.fixture
def gate(write):
    """A pipe that the provisioner of `WAITING` waits to read from."""
    path = write(WAITING) / "gate"
    os.mkfifo(path)
    return path


@pytest.fixture
def on_terminal(spawn):
    master, slave = pty.openpty()
    yield lambda *arguments: (spawn(*arguments, stdin=slave, stdout=slave, stderr=slave), master)
    os.close(slave)
    os.close(master)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_one_interrupt_lets_running_work_finish_and_starts_no_more(walker, spawn, gate, number):
    child = spawn("apply", "-auto-approve", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    read_until(child.stdout, "waiting 42")
    child.send_signal(number)
    read_until(child.stdout, "Interrupt received")
    gate.write_text("go\n")
    _, err = child.communicate()
    assert child.returncode == 1
    assert "Traceback" not in err
    assert walker("state", "list").out == "terraform_data.first\n"
    assert "tainted" not in walker("show").out


def test_a_second_interrupt_gives_up_and_keeps_what_exists(walker, spawn, gate):
    child = spawn("apply", "-auto-approve")
    read_until(child.stdout, "waiting 42")
    child.send_signal(signal.SIGINT)
    read_until(child.stdout, "Interrupt received")
    child.send_signal(signal.SIGINT)
    out, err = child.communicate()
    assert (child.returncode, "Second interrupt" in out, "Traceback" in err) == (1, True, False)
    assert "# terraform_data.first: (tainted)" in walker("show").out


def test_an_apply_outlives_the_reader_of_its_output(walker, spawn, gate):
    child = spawn("apply", "-auto-approve")
    read_until(child.stdout, "waiting 42")
    child.stdout.close()
    gate.write_text("go\n")
    assert (child.stderr.read(), child.wait()) == ("", 0)
    walker("plan", "-detailed-exitcode")


def test_an_apply_needs_no_standard_streams(walker, spawn, write):
    write('resource "terraform_data" "x" {}')
    assert spawn("apply", "-auto-approve", preexec_fn=lambda: os.closerange(0, 3)).wait() == 0
    walker("plan", "-detailed-exitcode")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_lost_to_a_full_disk_is_a_failure(spawn):
    with open("/dev/full", "w") as full:
        child = spawn("version", stdout=full)
    assert "could not be written" in child.communicate()[1]
    assert child.returncode == 1


def test_an_interrupt_at_the_prompt_changes_nothing_and_frees_the_lock(walker, spawn, write):
    write('resource "terraform_data" "x" {}')
    child = spawn("apply", stdin=subprocess.PIPE)
    read_until(child.stdout, "Enter a value")
    assert "lock" in walker("plan", status=1).err
    child.send_signal(signal.SIGINT)
    assert child.wait() == 1
    assert child.stderr.read().startswith("\nError: Interrupted\n")
    walker("plan", "-detailed-exitcode", status=2)


def test_a_terminal_gets_colour_and_does_not_echo_a_secret(on_terminal, write):
    write('variable "password" { sensitive = true }\nresource "terraform_data" "x" { input = var.password }')
    child, terminal = on_terminal("plan")
    read_until(terminal, "Enter a value")
    os.write(terminal, b"hunter2\n")
    shown = read_until(terminal, "to destroy")
    assert "hunter2" not in shown
    assert "\x1b[32m+\x1b[0m resource" in shown
    assert child.wait() == 0


def test_no_color_holds_on_a_terminal(on_terminal, write):
    write('resource "terraform_data" "x" {}')
    assert "\x1b" not in read_until(on_terminal("plan", "-no-color")[1], "to destroy")


def test_a_slow_apply_gets_a_live_footer_that_is_erased(on_terminal, gate):
    child, terminal = on_terminal("apply", "-auto-approve")
    read_until(terminal, "0/2 done")
    gate.write_text("go\n")
    assert " done, " not in read_until(terminal, "Apply complete!").rpartition("\x1b[J")[2]
    assert child.wait() == 0


def test_a_plan_with_warm_caches_imports_nothing_heavy(write):
    root = write('resource "terraform_data" "x" { count = 4 }')
    command = [sys.executable, "-X", "importtime", "-m", "walker", "plan"]
    for _ in range(2):
        log = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip().partition(".")[0] for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"rich", "structlog", "lark", "httpx", "h2", "cryptography", "yaml", "difflib"}


def test_text_is_utf8_whatever_the_locale(tmp_path, spawn):
    (tmp_path / "é.txt").write_text("read")
    (tmp_path / "main.tf").write_text('variable "a" {}\nvariable "b" {}')
    environ = {"LC_ALL": "POSIX", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TF_VAR_a": "ü"}
    child = spawn("console", "-var=b=☃", stdin=subprocess.PIPE, env=environ)
    assert child.communicate('"${var.a}${var.b}${file("é.txt")}"\n') == ('"ü☃read"\n', "")
