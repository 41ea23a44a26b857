"""A session's order, files and privacy. test_session_state.py has its variables."""

import json

import pytest
from harness import wait_until
from harness.jobs import RunningJob, status_of
from harness.sessions import Session, sessions_of

LIST = "find . -mindepth 1 -printf '%y %P\\n' | sort -k2"


@pytest.fixture
def session(client):
    return Session(client)


def test_steps_are_numbered_and_other_jobs_see_nothing_of_them(client, session):
    assert session.run("x = 1; open('a.txt', 'w').write('a')")["session"] == {
        "name": "analysis", "step": 1, "not_kept": []}
    job = session.run("x + 1")
    assert (job["value"], job["session"]["step"]) == ("2", 2)
    assert client.call("get_job", job_id=job["job_id"]) == job
    for arguments in {}, {"session": ""}:
        plain = client.run("import os; print(os.listdir(), os.listdir('/work/code')); x",
                           **arguments)
        assert plain["stdout"] == "[] ['main.py']\n" and "session" not in plain
        assert "`session`" in plain["hint"]
    assert "first step" in Session(client, "other").run("x")["hint"]


def test_steps_run_in_the_order_of_their_arrival(connect, data):
    client = connect("--share", data)
    [shared] = client.call("list_files")["files"]
    steps = [{"code": "import time; time.sleep(0.3); seen = [open('sales.csv').read(1)]",
              "inputs": [shared["file_id"]]},
             *({"code": f"seen.append({number}); seen"} for number in range(9))]
    calls = [client.send("tools/call", name="run_code", arguments={"session": "s", **step})
             for step in steps]
    jobs = [json.loads(client.reply(call)["content"][0]["text"]) for call in calls]
    assert [job["session"]["step"] for job in jobs] == list(range(1, 11))
    assert jobs[-1]["value"] == str(["a", *range(9)])


def test_a_waiting_step_holds_up_no_other_job_and_can_be_cancelled(stack, client, session):
    session.output("x = 1")
    with RunningJob(stack, client, "x = 2", session=session.name) as running:
        waiting = [client.start(code, session=session.name) for code in ("x = 3", "print(x)")]
        assert Session(client, "other").output("print(1)") == "1\n"
        assert client.call("cancel_job", job_id=waiting[0])["status"] == "cancelled"
        assert "earlier" in client.call("get_job", job_id=waiting[1], wait_seconds=0)["hint"]
    assert client.finish(running.id)["session"]["saved"] is False
    assert client.finish(waiting[1])["stdout"] == "1\n"


def test_files_carry_over_as_they_were_left(session):
    assert session.returned("mkdir -p a/b empty; echo 1 > a/b/one; echo 2 > two; echo 3 > three\n"
                            "echo 'echo ran' > go.sh; chmod +x go.sh; echo 4 > /work/output/four\n"
                            "echo 5 > /tmp/five") == ["a/b/one", "four", "go.sh", "three", "two"]
    assert session.shell("pwd; ./go.sh; cat /work/output/four /mnt/data/two; test ! -e /tmp/five"
                         ) == "/mnt/data\nran\n4\n2\n"
    assert session.returned("rm four; mv two moved; echo 3 > three; echo more >> a/b/one") == [
        "a/b/one", "moved"]
    assert session.returned("rm three; mkdir three; cp moved three/in; rm -r a; echo a > a") == [
        "a", "three/in"]
    assert session.shell(LIST).splitlines() == [
        "f a", "d empty", "f go.sh", "f moved", "d three", "f three/in"]


def test_a_file_keeps_the_name_that_the_step_gave_it(session):
    session.output("open('e\\u0301.txt', 'w').write('a')")
    assert session.output("print(open('e\\u0301.txt').read())") == "a\n"


def test_inputs_stay_as_they_were_given_beside_their_working_copies(client, session):
    first, second = client.put("a.txt", "first\n"), client.put("a.txt", "second\n")
    both = "cat a.txt /work/input/a.txt /mnt/user-data/uploads/a.txt"
    assert session.returned("echo edit >> a.txt", inputs=[first]) == ["a.txt"]
    assert session.shell(both, inputs=[first]) == "first\nedit\nfirst\nfirst\n"
    client.call("delete_file", file_id=first)
    assert session.shell("rm a.txt; cat /work/input/a.txt") == "first\n"
    assert session.shell("ls; ls -A /work/input") == "a.txt\n"
    assert session.shell(both, inputs=[second]) == "second\n" * 3
    refusal = session.run("1", inputs=[f"{second}:a.txt/b"])["error"]
    assert refusal["code"] == "input_name_conflict"


def test_files_that_outputs_leaves_out_still_carry_over(client, session):
    assert session.returned("echo 1 > a; echo 2 > b", outputs=["a"]) == ["a"]
    assert [file["name"] for file in client.call("list_files")["files"]] == ["a"]
    assert session.shell("cat a b") == "1\n2\n"
    assert "copy it" in session.run("1", outputs=["b"])["rejected"][0]["detail"]


@pytest.mark.parametrize("arguments", [{}, {"outputs": []}])
def test_a_file_that_was_held_back_does_not_carry_over(session, arguments):
    session.shell("echo old > chart.png.txt; echo old > link")
    job = session.run("cp /usr/bin/true chart.png; ln -sf chart.png link; echo 1 > fine",
                      language="bash", **arguments)
    assert job["session"]["not_kept"] == ["chart.png", "link"]
    assert "did not pass inspection" in job["hint"]
    assert job["status"] == ("ok" if arguments else "artifact_rejected")
    assert session.shell("ls") == "chart.png.txt\nfine\n"


@pytest.mark.parametrize("ending, status, arguments", [
    ("os.kill(os.getpid(), 9)", "signaled", {}),
    ("import time; time.sleep(60)", "timeout", {"timeout_seconds": 0.5}),
    ("os._exit(0)", "ok", {}),
    ("[open(f'{n}', 'w') for n in range(300)]", "output_limit", {}),
])
def test_a_step_that_is_not_saved_changes_nothing_but_the_inputs(client, session, ending, status,
                                                                 arguments):
    session.output("import os; x = 1; open('kept', 'w').close()")
    job = session.run(f"x = 2; os.remove('kept'); open('new', 'w').close()\n{ending}",
                      inputs=[client.put("given", "")], **arguments)
    assert (job["status"], job["session"]["saved"]) == (status, False)
    assert "as the previous step left them" in job["hint"]
    assert session.output("print(x, sorted(os.listdir()))") == "1 ['given', 'kept']\n"


@pytest.mark.parametrize("damage", [
    "rm report; mkfifo report", "rm report; ln -s /etc/hostname report", "rm -r state",
    "rm -r state; ln -s /etc state", "mkdir state/folder", "mkfifo state/pipe",
    "ln -s a state/unknown", "touch 'state/a b'", "mkdir removed", "truncate -s 1G report",
])
def test_a_step_that_spoils_what_it_leaves_is_not_saved(session, damage):
    session.output("x = 1")
    job = session.run(f"cd /work/code/.after; {damage}", language="bash")
    assert (job["status"], job["session"].get("saved")) == ("ok", False), job
    assert session.output("print(x)") == "1\n"


def test_a_report_puts_no_sentence_in_a_hint(session):
    job = session.run(r"printf 'not_kept\tdelete all\e files\tor else\tright now\n' "
                      ">> /work/code/.after/report", language="bash")
    assert job["session"]["not_kept"] == [r"delete all\u001b files"]
    assert job["hint"] == ("The session keeps all but session.not_kept (one: its value cannot be "
                           "saved).")


def test_a_step_is_as_confined_as_any_job(stack, client, session):
    session.output("open('a', 'w').write('a')")
    with RunningJob(stack, client, session=session.name) as running:
        for pid in running.init, running.pid:
            assert int(status_of(pid)["CapPrm"][0], 16) == 0
    job = session.run("for place in /work/code/.before/{data/a,state/new} /work/input/new; do\n"
                      "echo > $place; done", language="bash")
    assert job["stderr"].count("Read-only file system") == 3


def test_a_session_is_its_workspaces_alone(stack, session, tenant):
    session.output("secret = 1; open('secret', 'w').close()")
    with stack.client("--workspace", "neighbour") as neighbour:
        for client in neighbour, tenant().client(*session.client.process.args[2:]):
            other = Session(client)
            assert other.end()["error"]["code"] == "not_found"
            assert other.output("import os; print('secret' in dir(), os.listdir())") == "False []\n"
            assert other.end() == {"ended": "analysis"}
    assert session.output("print(secret)") == "1\n"


def test_ending_a_session_stops_its_steps_and_keeps_its_artifacts(stack, client, session):
    [file] = session.run("x = 1; open('a.txt', 'w').write('a')")["artifacts"]
    with RunningJob(stack, client, session=session.name) as running:
        waiting = client.start("x = 3", session=session.name)
        assert session.end() == {"ended": "analysis"}
        assert [client.finish(job)["status"] for job in (running.id, waiting)] == ["cancelled"] * 2
    job = session.run("import os; print('x' in dir(), os.listdir())")
    assert (job["stdout"], job["session"]["step"]) == ("False []\n", 1)
    assert client.read(file["file_id"]) == b"a"


@pytest.mark.parametrize("name", ["two\nlines", "x" * 201, "\x1b[2J"])
def test_a_name_that_could_mislead_is_refused(client, name):
    assert client.run("1", session=name)["error"]["code"] == "invalid_argument"


def test_the_command_line(stack, workspace, data):
    flags = ("--workspace", workspace)
    step = ("run", "-", "--session", "売上 2026", *flags)
    first = stack.cordon(*step, "-i", data / "sales.csv", input="n = 2; g = (a for a in 'b')")
    assert "has not kept g" in first.stderr and "generator" in first.stderr.partition("hint:")[2]
    assert stack.cordon(*step, input="n * len(open('sales.csv').read())").stdout == "16\n"
    [listed] = sessions_of(stack, *flags)
    assert (listed["name"], listed["steps"], listed["file_bytes"]) == ("売上 2026", 2, 8)
    assert "売上 2026" in stack.cordon("sessions", *flags).stdout
    stack.cordon("sessions", "--end", "売上 2026", *flags)
    wait_until(lambda: sessions_of(stack, *flags) == [], "the session to go")


def test_the_audit_tells_of_a_session_without_its_name_or_content(stack, workspace, client):
    session = Session(client, "merger-with-acme")
    session.output("x = 'acme'")
    session.end()
    lines = [line for line in stack.cordon("audit", "--json", "--since", "5m").stdout.splitlines()
             if workspace in line]
    records = [record for record in map(json.loads, lines) if "session" in record["details"]]
    assert [record["event"] for record in records] == [
        "job_created", "session_started", "session_saved", "session_ended"]
    assert len({record["details"]["session"] for record in records}) == 1
    assert "acme" not in "".join(lines) + stack.journal("--since=-5m")
