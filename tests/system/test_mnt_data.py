"""/mnt/data shows the inputs and takes outputs, as in other code interpreters."""

import pytest
from harness.jobs import limits_hit, output_of

INPUTS = {"a.txt": "a\n", "in/b.txt": "b\n"}


def run(client, script, **arguments):
    ids = [client.put(name, text) for name, text in INPUTS.items()]
    job = client.run(f"set -e; cd /mnt/data\n{script}", language="bash", inputs=ids, **arguments)
    assert [client.read(each).decode() for each in ids] == list(INPUTS.values())
    return job


def contents(client, job):
    return {file["name"]: client.read(file["file_id"]).decode() for file in job["artifacts"]}


def test_the_inputs_are_there_as_the_jobs_own_files(client):
    job = run(client, "find . -type f -user $(id -u) -writable | sort | xargs grep ''")
    assert (job["stdout"], job["artifacts"]) == ("./a.txt:a\n./in/b.txt:b\n", [])


def test_removing_more_inputs_than_there_may_be_outputs_costs_no_output(tenant):
    client = tenant("limits.output_files = 4").client()
    file = client.put("a.txt", "a")
    job = client.run("set -e; cd /mnt/data; rm *; echo n > n.txt", language="bash",
                     inputs=[f"{file}:{number}.txt" for number in range(100)])
    assert (job["status"], contents(client, job)) == ("ok", {"n.txt": "n\n"}), job


@pytest.mark.parametrize("script, outputs", [
    ("echo n > n.txt; mkdir -p x/y; echo m > x/y/m.txt", {"n.txt": "n\n", "x/y/m.txt": "m\n"}),
    ("echo 2 >> a.txt; echo c > in/b.txt", {"a.txt": "a\n2\n", "in/b.txt": "c\n"}),
    ("sed -i s/b/c/ in/b.txt; echo n > in/n.txt", {"in/b.txt": "c\n", "in/n.txt": "n\n"}),
    ("mv a.txt z.txt; mv in out", {"z.txt": "a\n", "out/b.txt": "b\n"}),
    ("rm a.txt in/b.txt", {}),
    ("rm -r in a.txt; echo n > in; mkdir a.txt; echo m > a.txt/m", {"in": "n\n", "a.txt/m": "m\n"}),
    ("touch a.txt; chmod 0 a.txt; : >> in/b.txt; cp /work/input/in/b.txt in", {}),
    ("echo n > in/n.txt; chmod 0 in/n.txt in . /work/output", {"in/n.txt": "n\n"}),
    # Beside what is in /work/output
    ("echo n | tee n.txt > /work/output/n.txt", {"n.txt": "n\n"}),
    ("echo 1 > n.txt; cd /work/output; echo 2 > n.txt; echo 3 > mnt_data_n.txt",
     {"mnt_data2_n.txt": "1\n", "n.txt": "2\n", "mnt_data_n.txt": "3\n"}),
    ("mkdir d /work/output/d; echo 1 > d/1; echo 2 > /work/output/d/2",
     {"d/1": "1\n", "d/2": "2\n"}),
    ("cp /work/input/a.txt /work/output; echo 2 >> /work/output/a.txt", {"a.txt": "a\n2\n"}),
])
def test_what_is_new_or_changed_is_an_output(client, script, outputs):
    job = run(client, script)
    assert (job["status"], job["stderr"], contents(client, job)) == ("ok", "", outputs), job


def test_a_folder_with_removed_inputs_stays_clean_when_its_name_is_taken(client):
    job = run(client, "rm in/b.txt; echo n > in/n.txt; echo f > /work/output/in")
    assert (job["status"], contents(client, job)) == (
        "ok", {"in": "f\n", "mnt_data_in/n.txt": "n\n"})


def test_outputs_can_be_named_as_the_code_spells_them(client):
    job = run(client, "echo 1 | tee one two three", outputs=["/mnt/data/one", "two"])
    assert list(contents(client, job)) == ["one", "two"]


def test_an_output_that_is_asked_for_is_not_hidden_by_its_namesake(client):
    job = run(client, "cp a.txt /work/output; echo 2 >> a.txt; echo 1 > other",
              outputs=["/mnt/data/a.txt"])
    assert contents(client, job) == {"a.txt": "a\n", "mnt_data_a.txt": "a\n2\n"}


def test_a_change_reaches_neither_work_input_nor_the_next_job(client):
    inputs = [client.put("a.txt", "a\n")]
    script = "echo 2 >> /mnt/data/a.txt; touch /mnt/data/new; cat /work/input/* /mnt/data/*"
    for _ in range(2):
        assert output_of(client, script, language="bash", inputs=inputs) == "a\na\n2\n"


@pytest.mark.parametrize("copy", ["cp /work/input/a.txt .", "cp -p /mnt/user-data/uploads/a.txt .",
                                  "python3 -c 'import shutil; shutil.copy2(\"/work/input/a.txt\", "
                                  "\"/mnt/user-data/outputs\")'"])
def test_a_copy_of_an_input_can_be_written(client, copy):
    assert contents(client, run(client, f"cd /work/output; {copy}; echo 2 >> a.txt")) == {
        "a.txt": "a\n2\n"}


def test_links_are_held_back_and_not_followed(client):
    job = run(client, "ln -s /work/input/a.txt link; ln -s /tmp /work/output/d; mkdir d; touch d/x")
    assert [(file["name"], file["reason"]) for file in job["rejected"]] == [
        ("d", "link"), ("link", "link")]
    assert list(contents(client, job)) == ["mnt_data_d/x"]


def test_a_database_is_changed_in_place_and_returned_only_then(client):
    made = client.run("sqlite3 a.db 'pragma journal_mode=wal; create table t as select 1 n'",
                      language="bash")
    inputs = [made["artifacts"][0]["file_id"]]
    code = "import sqlite3; db = sqlite3.connect('/mnt/data/a.db'); db.execute({!r}); db.commit()"
    assert client.run(code.format("select * from t"), inputs=inputs)["artifacts"] == []
    [changed] = client.run(code.format("update t set n = 2"), inputs=inputs)["artifacts"]
    assert output_of(client, "sqlite3 /mnt/data/a.db 'select n from t'", language="bash",
                     inputs=[changed["file_id"]]) == "2\n"


def test_a_writer_that_was_killed_marks_the_outputs(client):
    job = run(client, "exec 3> late.txt; sleep 600 &")
    assert job["artifacts"][0]["maybe_incomplete"]


def test_the_job_has_no_hold_on_a_stored_file(client):
    """A lease on one would make collectd wait at its next open()."""
    code = """
import contextlib, fcntl, os
for place in ("/work/input", "/mnt/user-data/uploads", "/mnt/data"):
    with contextlib.suppress(OSError), open(f"{place}/a.txt") as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        print(place, end=" ")
        os.open("/work/input/a.txt", os.O_RDONLY | os.O_NONBLOCK)
        print("is not the stored file")
"""
    printed = output_of(client, code, inputs=[client.put("a.txt", "a")])
    assert printed in ("", "/mnt/data is not the stored file\n")


def test_it_shares_the_outputs_limits_and_reading_takes_none_of_them(tenant):
    client = tenant('limits.output = "256KiB"\nlimits.output_files = 4').client()
    inputs = [client.put("large.txt", "x" * (1 << 20))]

    def run_bash(script):
        return client.run(script, language="bash", inputs=inputs)

    job = run_bash("wc -c < /mnt/data/large.txt; echo 1 > /mnt/data/small.txt")
    assert (job["status"], job["stdout"], len(job["artifacts"])) == ("ok", "1048576\n", 1)
    for script, limit in [
        ("yes | head -c 140K | tee one.txt > /mnt/data/two.txt", "output"),
        ("yes > /mnt/data/endless.txt; true", "output"),
        ("touch 1 2 /mnt/data/{3,4,5}", "output_files"),
    ]:
        job = run_bash(script)
        assert (job["status"], job["artifacts"], list(limits_hit(job))) == (
            "output_limit", [], [limit]), script
    job = run_bash("echo 1 >> /mnt/data/large.txt")
    assert (job["status"], limits_hit(job)) == ("error", {}) and "copies it" in job["hint"]


def test_a_store_that_cannot_map_ids_still_shows_inputs_and_takes_new_files(fresh_stack):
    fresh_stack.mount_empty_store("ramfs", "mode=700")
    client = fresh_stack.client()
    job = run(client, "cat a.txt in/b.txt > both.txt; echo 2 >> a.txt")
    assert contents(client, job) == {"both.txt": "a\nb\n"}
    assert "Permission denied" in job["stderr"]
