"""Files and outputs as tenants meet them, and the quarantine as root does."""

import hashlib
import io
import json
import zipfile

import pytest
from harness import wait_until

DISGUISED = "#!/bin/sh\necho this is no picture\n"
WRITE_DISGUISED = f"printf %s '{DISGUISED}' > chart.png"


def workbook():
    """The smallest that a spreadsheet opens, with a title row above the table."""
    schemas = "http://schemas.openxmlformats.org"
    rows = "".join(f'<row><c t="inlineStr"><is><t>{text}</t></is></c></row>'
                   for text in ("Sales in März", "region", "north"))
    link = (f'<Relationships xmlns="{schemas}/package/2006/relationships"><Relationship Id="r1" '
            f'Type="{schemas}/officeDocument/2006/relationships/%s" Target="%s"/></Relationships>')
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml"
    parts = {
        "[Content_Types].xml":
            f'<Types xmlns="{schemas}/package/2006/content-types">'
            f'<Override PartName="/xl/workbook.xml" ContentType="{kind}.sheet.main+xml"/>'
            f'<Override PartName="/xl/sheet.xml" ContentType="{kind}.worksheet+xml"/></Types>',
        "_rels/.rels": link % ("officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": link % ("worksheet", "sheet.xml"),
        "xl/workbook.xml":
            f'<workbook xmlns="{schemas}/spreadsheetml/2006/main" '
            f'xmlns:r="{schemas}/officeDocument/2006/relationships">'
            '<sheets><sheet name="a" sheetId="1" r:id="r1"/></sheets></workbook>',
        "xl/sheet.xml": f'<worksheet xmlns="{schemas}/spreadsheetml/2006/main">'
                        f"<sheetData>{rows}</sheetData></worksheet>",
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return content.getvalue()


def saved_forms():
    table = "région,montant\nnord,-12\nsud,7\n"
    files = {"book.xlsx": workbook(), "titled.csv": f"Report 2026\n\n{table}".encode(),
             "hinted.csv": f"sep=,\r\n{table}".encode(), "unended.csv": table.strip().encode()}
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252", "mac-roman"):
        for number, (separator, end) in enumerate(((",", "\n"), (";", "\r\n"), ("\t", "\r"))):
            text = table.replace(",", separator).replace("\n", end)
            files[f"{encoding} {number}.csv"] = text.encode(encoding)
        files[f"{encoding}.JSON"] = '{\r\n "région": [-12]\r\n}'.encode(encoding)
    return files


def as_root(stack, *arguments):
    return json.loads(stack.cordon(*arguments, "--json").stdout)


def test_files_as_people_save_them_go_in_and_come_out_unchanged(client):
    files = saved_forms()
    inputs = [client.put(name, content) for name, content in files.items()]
    job = client.run("cp /work/input/* .", language="bash", inputs=inputs)
    assert (job["status"], job.get("rejected", [])) == ("ok", [])
    assert {file["name"]: client.read(file["file_id"]) for file in job["artifacts"]} == files
    assert [client.read(file_id) for file_id in inputs] == list(files.values())
    assert not any(file.get("active_content") for file in job["artifacts"])


def test_a_streamed_upload_is_not_judged_by_its_content(stack, client, workspace):
    content = DISGUISED * 200_000
    stored = stack.cordon("put", "-", "--name", "chart.png", "--workspace", workspace, "--json",
                          input=content)
    file = json.loads(stored.stdout)
    digest = hashlib.sha256(content.encode()).hexdigest()
    assert file["sha256"] == digest and not file["media_type"].startswith("image/")
    job = client.run("sha256sum < /work/input/chart.png", language="bash", inputs=[file["file_id"]])
    assert job["stdout"].split()[0] == digest


def test_a_refused_upload_names_its_limit(tenant):
    user = tenant('limits = {input = "2MiB", storage = "3MiB"}')

    def put(size):
        return user.cordon("put", "-", "--name", "a.txt", input="x" * size, check=False)
    assert "limits.input (2 MiB)" in put(30 << 20).stderr
    first = put(2 << 20).stdout.strip()
    assert "limits.storage (3 MiB)" in put(2 << 20).stderr
    user.cordon("rm", first)
    assert put(2 << 20).returncode == 0


def test_root_alone_can_see_export_and_purge_the_quarantine(stack, client, tmp_path):
    job = client.run(WRITE_DISGUISED, language="bash")
    [held] = as_root(stack, "quarantine", "ls", "--job", job["job_id"])["files"]
    assert (held["name"], held["reason"]) == ("chart.png", job["rejected"][0]["reason"])
    assert as_root(stack, "quarantine", "show", held["id"]) == held
    assert client.call("read_file", file_id=held["id"])["error"]["code"] == "not_found"
    refused = stack.cordon("quarantine", "export", held["id"], uid=stack.unused_uid(), check=False)
    assert (refused.returncode, refused.stdout) == (1, "")

    copy = tmp_path / "copy"
    stack.cordon("quarantine", "export", held["id"], "-o", copy)
    assert (copy.read_text(), copy.stat().st_mode & 0o777) == (DISGUISED, 0o600)
    assert stack.cordon("quarantine", "export", held["id"], "-o", copy, check=False).returncode == 1

    for vague in [], ["--tenant", held["tenant"], "--job", ""]:
        assert stack.cordon("quarantine", "purge", *vague, check=False).returncode == 2
    assert as_root(stack, "quarantine", "purge", held["id"])["files"] == 1
    assert stack.cordon("quarantine", "show", held["id"], check=False).returncode == 1
    assert not (stack.state_dir / "quarantine" / held["id"]).exists()


def test_a_hostile_name_cannot_steer_the_admins_terminal(stack, client):
    job = client.run("echo > $'a\\e]0;b\\a\\nc'", language="bash")
    listing = stack.cordon("quarantine", "ls", "--job", job["job_id"]).stdout
    assert "invalid_name" in listing and len(listing.splitlines()) == 2
    assert "\x1b" not in listing and "\a" not in listing


def test_retention_removes_files_jobs_quarantine_and_old_audit_records(stack, tenant):
    user = tenant('retention = {files = "1s", jobs = "1s", quarantine = "1s", audit = "2s"}')
    client = user.client()
    file = client.call("put_file", name="brief.txt", content=user.name)
    job = client.run(WRITE_DISGUISED, language="bash")
    assert job["status"] == "artifact_rejected"

    wait_until(lambda: not list(stack.state_dir.glob(f"blobs/*{file['sha256']}")))
    assert client.call("read_file", file_id=file["file_id"])["error"]["code"] == "not_found"
    wait_until(lambda: "error" in client.call("get_job", job_id=job["job_id"]))
    wait_until(lambda: not as_root(stack, "quarantine", "ls", "--tenant", user.name)["files"])
    wait_until(lambda: "file_stored" not in stack.cordon("audit", "--tenant", user.name).stdout)
    assert as_root(stack, "audit", "verify")["intact"]


@pytest.fixture
def metrics(stack):
    def read():
        lines = stack.cordon("metrics").stdout.splitlines()
        return {series: float(value) for series, value in
                (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))}
    return read


def test_metrics_count_jobs_verdicts_and_storage(tenant, metrics):
    user = tenant()
    before = metrics()
    user.client().run(f"{WRITE_DISGUISED}; seq 1000 > a.txt", language="bash")
    after = metrics()
    own = {series.replace(f'tenant="{user.name}"', "_"): value
           for series, value in after.items() if user.name in series}
    assert own.items() >= {
        'cordon_jobs_total{_,status="artifact_rejected"}': 1,
        'cordon_artifact_verdicts_total{_,verdict="passed"}': 1,
        'cordon_artifact_verdicts_total{_,verdict="type_mismatch"}': 1,
        "cordon_storage_files{_}": 1,
        "cordon_storage_bytes{_}": 3893,
        "cordon_quarantine_files{_}": 1,
    }.items()
    for series in ("count", 'bucket{le="300"}'):
        name = f"cordon_job_duration_seconds_{series}"
        assert after[name] > before[name]
