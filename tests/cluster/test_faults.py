"""Three hosts under mixed load, while they are killed, wiped and cut off, and S3 is restarted.

One run serves all the tests. Afterwards each asks every host.
"""

import collections
import concurrent.futures
import contextlib
import json
import threading
import types

import pytest
from faults import Faults
from harness import Cluster, wait_until
from ledger import Ledger, NoAnswer, call
from load import SESSION, Load
from witness import Witness

WORKSPACES, CALLERS_OF_EACH = 3, 3
SHOW = "import json, pathlib; pathlib.Path('{name}.json').write_text(json.dumps([counter, steps]))"


def serves(host):
    with contextlib.suppress(NoAnswer):
        return "file_id" in call(host.caller("probe"), "put_file", name="a.txt", content="a")


@pytest.fixture(scope="module")
def run(pytestconfig, keep_logs):
    options = pytestconfig.option
    with Cluster(3, options.bucket) as cluster, contextlib.closing(Witness(cluster)) as witness:
        cluster.set_policy(witness.policy)
        ledgers = [Ledger(f"workspace-{number}") for number in range(WORKSPACES)]
        loads = [Load(cluster, witness, ledger, f"{options.seed}-{number}")
                 for number, ledger in enumerate(ledgers * CALLERS_OF_EACH)]
        faults = Faults(cluster, loads[0], options.seed)
        stop = threading.Event()
        threads = [threading.Thread(target=load.run, args=[stop]) for load in loads]
        try:
            for thread in threads:
                thread.start()
            try:
                faults.run(options.seconds)
            finally:
                stop.set()
                for thread in threads:
                    thread.join()
            for host in cluster.hosts:
                wait_until(lambda: serves(host), f"{host.name} to serve again")
            for ledger in ledgers:
                finish_jobs(ledger, cluster.caller(ledger.workspace))
            yield types.SimpleNamespace(hosts=cluster.hosts, witness=witness, ledgers=ledgers,
                                        loads=loads, faults=faults)
        finally:
            keep_logs(cluster, "faults")


def finish_jobs(ledger, caller):
    for job in ledger.jobs:
        if job.id:
            wait_until(lambda: job.ending or ledger.ask_about(caller, job, wait_seconds=5),
                       f"{job} of {ledger.workspace} to end")


def returned_jobs(ledger):
    return [job for job in ledger.jobs if job.id]


def listed(caller):
    found, position = set(), {}
    while True:
        page = call(caller, "list_files", **position)
        found |= {file["file_id"] for file in page["files"]}
        if "next_cursor" not in page:
            return found
        position = {"cursor": page["next_cursor"]}


def test_every_kind_of_request_was_made_and_the_faults_were_felt(run, capsys):
    answered = sum((load.answered for load in run.loads), collections.Counter())
    unanswered = sum((load.unanswered for load in run.loads), collections.Counter())
    endings = collections.Counter(
        job.ending["status"] for ledger in run.ledgers for job in returned_jobs(ledger))
    files = collections.Counter(
        file.state for ledger in run.ledgers for file in ledger.files.values())
    with capsys.disabled():
        print(f"\n{run.faults.count} faults\nanswered: {dict(answered)}\n"
              f"not answered: {dict(unanswered)}\njobs: {dict(endings)}\nfiles: {dict(files)}")
    assert answered.keys() == {"upload", "read", "delete", "job", "step", "cancel", "recall"}
    assert unanswered and endings.keys() == {"ok", "cancelled", "sandbox_error"}


def test_no_answer_was_wrong_meanwhile(run):
    wrong = [report for load in run.loads for report in load.wrong]
    assert not wrong, "\n".join(sorted(wrong)[:10])


def test_every_file_reads_back_and_no_deleted_one_returns(run):
    for ledger in run.ledgers:
        views = []
        for host in run.hosts:
            caller = host.caller(ledger.workspace)
            there = {file.id for file in ledger.files.values() if ledger.read_back(caller, file)}
            views.append(listed(caller))
            assert views[-1] & ledger.files.keys() == there, host.name
        assert views == [views[0]] * len(views)  # also where a request had no answer


def test_every_host_gives_each_job_the_one_ending(run):
    for ledger in run.ledgers:
        for host in run.hosts:
            for job in returned_jobs(ledger):
                ledger.ask_about(host.caller(ledger.workspace), job, wait_seconds=0)


def test_no_job_ran_twice(run):
    runs = run.witness.runs()
    assert not {token: names for token, names in runs.items() if len(names) > 1}
    for ledger in run.ledgers:
        for job in returned_jobs(ledger):
            if job.ending["status"] == "ok":
                assert runs[job.token] == {job.ending["stdout"].split()[0]}, job


def test_a_sessions_counter_equals_its_saved_steps(run):
    for ledger in run.ledgers:
        states = []
        for host in run.hosts:
            caller = host.caller(ledger.workspace)
            job = caller.run(SHOW.format(name=host.name), session=SESSION)
            assert job.get("status") == "ok", job
            states.append(json.loads(caller.read(job["artifacts"][0]["file_id"])))
        assert states == [states[0]] * len(states)

        counter, tokens = states[0]
        steps = [job for job in ledger.jobs if job.is_step]
        saved = {job.token: int(job.ending["stdout"].split()[1])
                 for job in steps if job.id and job.is_saved}
        unheard_of = {job.token for job in steps if not job.id} & set(tokens)
        assert saved and counter == len(saved) + len(unheard_of)
        assert saved == {token: place for place, token in enumerate(tokens, 1)
                         if token not in unheard_of}


def test_without_faults_steps_that_race_from_all_hosts_all_run_in_turn(run):
    def step_on(host):
        job = host.caller("race").run("n = globals().get('n', 0) + 1; n", session=SESSION)
        return job.get("error", {}).get("code") != "busy" and job  # which says to send it again

    def count_on(host):
        return [wait_until(lambda: step_on(host), "a step to be taken") for _ in range(10)]

    with concurrent.futures.ThreadPoolExecutor() as pool:
        jobs = sum(pool.map(count_on, run.hosts * 2), [])
    assert not [job for job in jobs if job.get("status") != "ok"]
    assert sorted(int(job["value"]) for job in jobs) == list(range(1, len(jobs) + 1))
