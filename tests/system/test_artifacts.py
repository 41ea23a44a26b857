"""What the inspector makes of the files that jobs write and users upload."""

import base64
import hashlib
import io
import json
import random
import struct
import zipfile
import zlib
from pathlib import Path

import pytest

OFFICE = "application/vnd.openxmlformats-officedocument."
WORKBOOK = OFFICE + "spreadsheetml.sheet"
DOWNLOAD = "application/octet-stream"


def run_program(client, name):
    """Returns the artifacts and the rejections of a program in outputs/, each by name."""
    job = client.run((Path(__file__).parent / "outputs" / name).read_text())
    assert job["exit_code"] == 0, job["stderr"]
    return ({file["name"]: file for file in job.get("artifacts", [])},
            {file["name"]: file for file in job.get("rejected", [])})


def size_of(picture):
    if picture.startswith(b"\x89PNG"):
        return struct.unpack_from(">II", picture, 16)
    return struct.unpack_from(">HH", picture, picture.index(b"\xff\xc0") + 5)[::-1]


def pictures_in(result):
    return [base64.b64decode(block["data"]) for block in result["content"][1:]]


def test_ordinary_outputs_pass_with_their_types(client):
    files, rejected = run_program(client, "ordinary.py")
    assert rejected == {}
    assert [name for name, file in files.items() if file.get("active_content")] == []
    expected = {
        **{name: "text/csv" for name in files if name.lower().endswith(".csv")},
        "openpyxl.xlsx": WORKBOOK, "xlsxwriter.xlsx": WORKBOOK, "reordered.xlsx": WORKBOOK,
        "letter.docx": OFFICE + "wordprocessingml.document",
        "sheet.ods": "application/vnd.oasis.opendocument.spreadsheet",
        "old.xls": "application/vnd.ms-excel", "text.xls": "text/plain",
        "columns.xml": "application/xml",
        "data.json": "application/json", "notes.md": "text/markdown", "README": "text/plain",
        "data.parquet": "application/vnd.apache.parquet", "data.db": "application/vnd.sqlite3",
        "table.csv.gz": "application/gzip", "zeros.npz": "application/zip",
        "chart.pdf": "application/pdf", "chart.tiff": "image/tiff", "print.jpg": "image/jpeg",
        **{f"late{number}.pdf": "application/pdf" for number in range(5)},
        **dict.fromkeys(["comment.zip", "only_comment.zip", "full.zip", "eye.npz"],
                        "application/zip"),
        "table.csv.lzma": "application/x-lzma", "white.bmp": "image/bmp", "white": "image/bmp",
        "white.tif": "image/tiff", "white.ppm": "image/x-portable-pixmap", "white.gif": "image/gif",
        "quiet.wav": "audio/x-wav", "words.mat": "application/x-matlab-data",
        "names.dbf": "application/x-dbf",
        **dict.fromkeys(["dump.db", "empty.wav", "stray", "chart.eps", "letter.rtf"], "text/plain"),
    }
    assert {name: files[name]["media_type"] for name in expected} == expected

    rows = "city;change;note\nKöln;-1,5;-3%\n-;2,0;+1.5\n"
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"):
        file = files[f"{encoding}.csv"]
        assert client.read(file["file_id"]) == rows.encode(encoding)
        shown = rows.replace("ö", r"\xf6") if encoding == "cp1252" else rows
        assert file["preview"] == shown
    for name in ("openpyxl.xlsx", "xlsxwriter.xlsx", "reordered.xlsx"):
        assert files[name]["preview"].startswith("city\tchange\tnote\ttotal\nKöln\t-1.5\t")


def test_unsafe_outputs_are_held_back_with_their_reasons(client):
    files, rejected = run_program(client, "unsafe.py")
    assert list(files) == []
    assert len(rejected) == 60
    assert {name: file["reason"] for name, file in rejected.items()} == {
        name: name.split("/")[0] for name in rejected}
    limit = "100 times its size (artifacts.max_expansion)"
    assert limit in rejected["expansion/zeros.gz"]["detail"]


def test_the_hint_for_a_file_that_is_held_back_fits_any_reason(client):
    job = client.run("head -c 70M /dev/zero | gzip -1 > zeros.gz", language="bash")
    assert "detail" in job["hint"] and "extension" not in job["hint"]
    assert "Save it uncompressed" in job["rejected"][0]["detail"]


def test_office_files_have_their_own_types_previews_and_marks(client):
    files, rejected = run_program(client, "documents.py")
    assert (len(files), rejected) == (29, {})
    types = {
        "xlsx": WORKBOOK, "xltx": OFFICE + "spreadsheetml.template",
        "xlsm": "application/vnd.ms-excel.sheet.macroEnabled.12",
        "xlsb": "application/vnd.ms-excel.sheet.binary.macroenabled.12",
        "docx": OFFICE + "wordprocessingml.document",
        "docm": "application/vnd.ms-word.document.macroEnabled.12",
        "pptx": OFFICE + "presentationml.presentation", "ppsx": OFFICE + "presentationml.slideshow",
        ".odp": "application/vnd.oasis.opendocument.presentation",
    }
    only_seen_by_unpacking = ["active/among_charts.pptx", "active/chart_with_macros.pptx"]
    for name, artifact in files.items():
        upload = client.call("put_file", name=name, encoding="base64",
                             content=base64.b64encode(client.read(artifact["file_id"])).decode())
        for file in [artifact] if name in only_seen_by_unpacking else [artifact, upload]:
            assert file["media_type"] == types[name[-4:]], name
            assert file.get("active_content", False) == name.startswith("active/"), name
            if name[-4:] in ("xlsx", "xltx", "xlsm"):
                shown = client.call("read_file", file_id=file["file_id"])
                assert shown.get("preview") == "city\t7\n", name


def test_an_archive_passes_only_if_every_program_reads_it_alike(client):
    files, rejected = run_program(client, "archives.py")
    outcomes = {**dict.fromkeys(files, "fine"),
                **{name: file["reason"] for name, file in rejected.items()}}
    assert len(outcomes) == 87
    assert outcomes == {name: name.split("/")[0] for name in outcomes}
    assert "a global header" in rejected["unsafe_archive/global_name.tar"]["detail"]


def test_active_content_is_marked_and_never_rendered(client):
    files, rejected = run_program(client, "active.py")
    assert rejected == {}
    assert [name for name, file in files.items() if not file.get("active_content")] == []
    assert {file["media_type"] for file in files.values()} == {
        DOWNLOAD, WORKBOOK, "application/vnd.ms-excel", "application/zip", "text/csv",
        "application/vnd.microsoft.portable-executable", "application/msword",
        "application/vnd.ms-powerpoint"}
    assert pictures_in(client.call_raw("read_file", file_id=files["picture.hta"]["file_id"])) == []


def test_the_policy_can_reject_active_content_types_and_expansion(tenant):
    client = tenant("""
        [artifacts]
        active_content = "reject"
        allow_types = ["text/*", "application/gzip"]
        max_expansion = 2000
    """).client()
    job = client.run("""
        echo -1 > plain.csv; echo =A1 > formula.csv; echo {} > data.json
        head -c 70M /dev/zero | gzip -1 > zeros.gz
    """, language="bash")
    assert sorted(file["name"] for file in job["artifacts"]) == ["plain.csv", "zeros.gz"]
    assert {file["name"]: file["reason"] for file in job["rejected"]} == {
        "formula.csv": "active_content", "data.json": "type_not_allowed"}


def test_a_tenant_has_its_own_scan_rules(stack, tenant, client):
    rules = stack.policy_dir / "house.yar"
    rules.write_text('''import "hash"
        rule internal { strings: $a = "INTERNAL-ONLY" condition: $a }
        rule known { condition: filesize == 2 and hash.sha256(0, 2) == "%s" }
    ''' % hashlib.sha256(b"k\n").hexdigest())
    rules.chmod(0o644)
    strict = tenant('artifacts.scan_rules = ["house.yar"]')
    code = "echo INTERNAL-ONLY | gzip > a.gz; echo k > b.txt; echo fine > c.txt"
    expected = {"a.gz": "It matches the scan rule internal.",
                "b.txt": "It matches the scan rule known."}

    def held_back(caller):
        job = caller.run(code, language="bash")
        return {file["name"]: file["detail"] for file in job.get("rejected", [])}

    assert held_back(strict.client()) == expected
    assert held_back(client) == {}

    rules.write_text("rule broken {\n  condition: nonsense\n}")
    reload = stack.cordon("policy", "reload", check=False)
    assert reload.returncode != 0
    assert f"{strict.name}.toml:2" in reload.stderr and "house.yar:2: undefined" in reload.stderr
    assert held_back(strict.client()) == expected


def test_a_rule_that_yara_gives_up_on_holds_the_file_back(stack, tenant, client):
    rules = stack.policy_dir / "counting.yar"
    rules.write_text("""
        rule last { strings: $mark = "MARK" condition: $mark in (filesize - 5 .. filesize) }
        rule secret { strings: $a = "SECRET" condition: $a }
    """)
    rules.chmod(0o644)
    code = """
        yes MARK | head -n 1000100 > a.txt; echo MARK > b.txt; echo MARK and more > c.txt
        (cat a.txt; echo SECRET) > d.txt
    """
    job = tenant('artifacts.scan_rules = ["counting.yar"]').client().run(code, language="bash")
    rejected = {file["name"]: f"{file['reason']}: {file['detail']}" for file in job["rejected"]}
    assert [file["name"] for file in job["artifacts"]] == ["c.txt"]
    assert rejected["a.txt"].startswith("scanner_unavailable: The scan rule last cannot be "
                                        "decided: its string $mark occurs more than 1000000 times")
    assert rejected["b.txt"] == "malware: It matches the scan rule last."
    assert rejected["d.txt"] == "malware: It matches the scan rule secret."

    job = client.run("yes 'cos,eval(,sh -i' | head -n 1000100 > a.csv", language="bash")
    assert [file["name"] for file in job["artifacts"]] == ["a.csv"]


def workbook(rows, strings="", empty_blocks=0):
    """The sheet's deflated bytes start with `empty_blocks` blocks that yield nothing."""
    sheet = f"<worksheet><sheetData>{rows}</sheetData></worksheet>".encode()
    deflated = b"\0\0\0\xff\xff" * empty_blocks + zlib.compress(sheet)[2:-4]
    with zipfile.ZipFile(file := io.BytesIO(), "w") as book:
        book.writestr("xl/sheet.xml", deflated)
        book.writestr("xl/workbook.xml", '<workbook><sheets><sheet r:id="a"/></sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", '<all><one Id="a" Target="sheet.xml"/></all>')
        book.writestr("xl/sharedStrings.xml", f"<sst>{strings}</sst>")
    content = bytearray(file.getvalue())
    for method_at in (8, content.index(b"PK\1\2") + 10):
        struct.pack_into("<HIIII", content, method_at, zipfile.ZIP_DEFLATED, 0, zlib.crc32(sheet),
                         len(deflated), len(sheet))
    return bytes(content)


def test_a_workbook_is_described_from_a_bounded_part_of_it(client):
    def preview(content):
        file = client.call("put_file", name="a.xlsx", content=base64.b64encode(content).decode(),
                           encoding="base64")
        assert file["media_type"] == WORKBOOK
        return client.call("read_file", file_id=file["file_id"]).get("preview", "")

    row = "<row><c><v>1</v></c></row>"
    assert preview(workbook(row, empty_blocks=100)) == "1\n"
    assert preview(workbook(row, empty_blocks=30_000)) == ""
    blank_rows = ("<row>" + '<c t="s"><v>0</v></c>' * 300 + "</row>") * 40
    assert preview(workbook(blank_rows + row, "<si>" + "<r/>" * 60_000 + "</si>")) == "1\n"


def test_endless_scans_and_empty_blocks_are_not_followed_to_their_end(client):
    result = client.call_raw("run_code", code="""
import zlib
from PIL import Image
Image.new("L", (64, 64)).save("a.jpg", progressive=True)
picture = open("a.jpg", "rb").read()[:-2]
open("b.jpg", "wb").write(picture + picture[picture.rindex(b"\\xff\\xda"):] * 200 + b"\\xff\\xd9")
for name, blocks in (("c.pdf", 9), ("d.pdf", 1_100_000)):
    stream = b"x\\x9c" + b"\\0\\0\\0\\xff\\xff" * blocks + zlib.compress(b"")[2:]
    open(name, "wb").write(b"%PDF-1.7 /First stream " + stream)
""")
    files = json.loads(result["content"][0]["text"])["artifacts"]
    assert {file["name"]: file.get("active_content", False) for file in files} == {
        "a.jpg": False, "b.jpg": False, "c.pdf": False, "d.pdf": True}
    assert len(pictures_in(result)) == 1


def test_previews_are_encoded_anew_and_fit_any_client(client):
    result = client.call_raw("run_code", code="""
import os
from PIL import Image, PngImagePlugin
notes = PngImagePlugin.PngInfo()
notes.add_text("note", "STOWAWAY")
Image.new("LA", (4000, 1000)).save("a-clear.png", pnginfo=notes)
Image.frombytes("RGB", (1200, 1200), os.urandom(3 * 1200 * 1200)).save("b-noise.png")
exif = Image.Exif()
exif[0x112] = 6
Image.new("RGB", (400, 300)).save("c-turned.jpg", exif=exif, comment="STOWAWAY")
""")
    clear, noise, turned = pictures = pictures_in(result)
    assert [block["mimeType"] for block in result["content"][1:]] == [
        "image/png", "image/jpeg", "image/jpeg"]
    assert size_of(clear) == (1568, 392) and size_of(turned) == (300, 400)
    rows = zlib.decompressobj().decompress(clear[clear.index(b"IDAT") + 4:])
    assert rows == (b"\0" + b"\xff" * 3 * 1568) * 392
    assert all(len(picture) <= 160_000 and b"STOWAWAY" not in picture for picture in pictures)


def png(width, height, rows, interlaced=False):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, interlaced)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        map(chunk, [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]))


@pytest.mark.parametrize("size", [(60_000, 60_000), (2**31 - 1, 1), (11_000, 11_000)])
def test_a_huge_picture_is_published_without_a_preview(client, size):
    huge = client.put("huge.png", png(*size, b"", interlaced=True))
    result = client.call_raw("run_code", code="cp /work/input/* .", language="bash", inputs=[huge])
    assert json.loads(result["content"][0]["text"])["status"] == "ok"
    assert pictures_in(result) == []


def test_a_preview_counts_toward_the_quota_and_never_displaces_a_file(tenant):
    picture = png(100, 100, b"".join(b"\0" + random.Random(row).randbytes(100)
                                     for row in range(100)))
    user = tenant()
    client = user.client("--workspace", "measure")

    def previews(file_id):
        return pictures_in(client.call_raw("read_file", file_id=file_id))

    [preview] = previews(client.put("a.png", picture))
    user.set_policy(f"limits.workspace_storage = {3 * len(picture) + 2 * len(preview) - 1}")
    client = user.client()
    first = client.put("a.png", picture)
    job = client.run("cp /work/input/a.png b.png; cp b.png c.png", language="bash", inputs=[first])
    assert [previews(file["file_id"]) for file in job["artifacts"]] == [[], []]
    assert previews(first) == [preview]
    client.call("delete_file", file_id=job["artifacts"][0]["file_id"])
    assert previews(client.put("d.png", picture)) == []
    client.call("delete_file", file_id=first)
    assert previews(client.put("e.png", picture)) == [preview]


def test_an_interlaced_upload_gets_its_preview(client):
    file_id = client.put("a.png", png(2, 2, b"\0\1" b"\0\2" b"\0\3\4", interlaced=True))
    [preview] = pictures_in(client.call_raw("read_file", file_id=file_id))
    rows = zlib.decompressobj().decompress(preview[preview.index(b"IDAT") + 4:])
    assert rows == b"\0\1\1\1\2\2\2" b"\0\3\3\3\4\4\4"


@pytest.mark.parametrize("name, content, media_type, active", [
    ("a.csv", b"a\n=A1\n", "text/csv", True),
    ("a.png", b"\x7fELF" + bytes(60), DOWNLOAD, True),
    ("a.png", b"<svg/>", DOWNLOAD, True),
    ("a.pkl.gz", b"\x1f\x8b\x08" + bytes(17), "application/gzip", True),
    ("a.png", b"a,b\n", "text/plain", False),
    ("a.zip", b"PK\3\4 cut short", "application/zip", False),
])
def test_an_upload_is_described_and_never_refused(client, name, content, media_type, active):
    file = client.call("put_file", name=name, content=base64.b64encode(content).decode(),
                       encoding="base64")
    assert (file["media_type"], file.get("active_content", False)) == (media_type, active)
    assert client.read(file["file_id"]) == content
