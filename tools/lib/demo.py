"""The sample analysis, as an MCP client of `cordon mcp`. Prints each step, then the table."""

import csv
import itertools
import json
import subprocess
import sys
import textwrap
from typing import IO, Any

SALES = """\
date,region,product,amount
2026-01-05,North,kettle,120.50
2026-01-06,South,toaster,80.00
2026-01-06,North,toaster,75.25
2026-01-09,East,kettle,210.00
2026-01-12,South,blender,149.90
2026-01-15,West,kettle,99.00
2026-01-20,East,blender,301.10
"""

ANALYSIS = """\
import pandas as pd
sales = pd.read_csv("/work/input/sales.csv")
totals = sales.groupby("region")["amount"].agg(orders="count", total="sum").round(2)
totals.to_csv("by_region.csv")
print(f"{len(sales)} sales in {len(totals)} regions")
"""


class Session:
    def __init__(self, requests: IO[str], replies: IO[str]) -> None:
        self._requests = requests
        self._replies = replies
        self._ids = itertools.count(1)

    def send(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._requests, flush=True)

    def request(self, method: str, **params: Any) -> Any:
        number = next(self._ids)
        self.send(id=number, method=method, params=params)
        for line in self._replies:
            if (reply := json.loads(line)).get("id") == number:
                if "error" in reply or reply["result"].get("isError"):
                    sys.exit(f"demo: {method} failed: {line}")
                return reply["result"]
        sys.exit("demo: `cordon mcp` ended without an answer")

    def call(self, tool: str, **arguments: Any) -> Any:
        result = self.request("tools/call", name=tool, arguments=arguments)
        return json.loads(result["content"][0]["text"])


def analyse(session: Session) -> None:
    server = session.request("initialize", protocolVersion="2025-06-18", capabilities={},
                             clientInfo={"name": "demo", "version": "1"})["serverInfo"]
    session.send(method="notifications/initialized")
    print(f"Connected to {server['name']} {server['version']} over MCP.\n")

    sales = session.call("put_file", name="sales.csv", content=SALES)
    print(f"put_file stored {sales['name']}, {sales['size']} bytes.\n")

    job = session.call("run_code", code=ANALYSIS, inputs=[sales["file_id"]])
    while job["status"] in ("queued", "running"):
        job = session.call("get_job", job_id=job["job_id"], wait_seconds=30)
    print(f"run_code ran this in a fresh sandbox, in {job['usage']['wall_ms']} ms:\n")
    print(textwrap.indent(ANALYSIS, "  "))
    print(f"It printed: {job['stdout']}")

    [artifact] = job["artifacts"]
    table = session.call("read_file", file_id=artifact["file_id"])["content"]
    print(f"read_file returned {artifact['name']}, which had passed inspection:\n")
    for region, orders, total in csv.reader(table.splitlines()):
        print(f"  {region:<8}{orders:>8}{total:>10}")


if __name__ == "__main__":
    with subprocess.Popen(["cordon", "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          encoding="utf-8") as bridge:
        assert bridge.stdin and bridge.stdout
        analyse(Session(bridge.stdin, bridge.stdout))
