"""An analyst's whole conversation, through the official TypeScript client."""

import collections
import subprocess
import zipfile
from xml.etree import ElementTree

from harness import TIMEOUT
from harness.clients import CLIENTS

TARGETS = {"East": 1_000_000, "North": 1_250_000, "South": 900_000, "West": 1_100_000}
MAKE_WORKBOOK = """
import openpyxl
book = openpyxl.Workbook()
for row in [['Sales targets'], [], ['Region', 'Target'], [' north', '1,250,000'], [],
            ['SOUTH ', 900000], ['East', '1,000,000'], ['west', 1100000], ['Draft, do not send']]:
    book.active.append(row)
book.active.merge_cells('A1:B1')
book.save('目標 2025.xlsx')
"""


def write_orders(path):
    """With repeated rows, gaps and careless spelling. Returns each region's true sum."""
    sums, regions = collections.Counter(), list(TARGETS)
    with open(path, "w", newline="\r\n") as file:
        print("order,region,month,amount", file=file)
        for order in range(400_000):
            region, amount = regions[order % 4], order % 97 if order % 101 else ""
            sums[region] += amount or 0
            spelling = [region, region.upper(), f" {region.lower()} "][order % 3]
            file.write(f"{order},{spelling},{order % 12 + 1},{amount}\n" * (1 if order % 53 else 2))
    return sums


def test_from_a_messy_folder_to_a_report_on_disk(stack, workspace, tmp_path):
    data, reports = tmp_path / "data", tmp_path / "reports"
    stack.cordon("run", "-", "-o", data, "--workspace", workspace + "-setup", input=MAKE_WORKBOOK)
    sums = write_orders(data / "orders.csv")
    originals = {path: path.read_bytes() for path in data.iterdir()}
    reports.mkdir()
    (reports / "report.xlsx").write_text("last month's")

    agent = subprocess.run(
        ["node", CLIENTS / "conversation.mjs", "--workspace", workspace,
         "--share", data, "--save-to", reports],
        env=stack.env, capture_output=True, text=True, timeout=5 * TIMEOUT)
    assert agent.returncode == 0, agent.stdout[-3000:] + agent.stderr
    assert str(tmp_path) not in agent.stdout

    with zipfile.ZipFile(reports / "report 2025.xlsx") as book:
        assert sum(name.startswith("xl/media/") for name in book.namelist()) == 3
        sheet = ElementTree.fromstring(book.read("xl/worksheets/sheet1.xml"))
    numbers = [float(cell.findtext("{*}v")) for cell in sheet.iterfind(".//{*}c[@t='n']")]
    assert numbers == [n for region, target in TARGETS.items() for n in (target, sums[region])]
    assert (reports / "report.xlsx").read_text() == "last month's"
    assert {path: path.read_bytes() for path in data.iterdir()} == originals
