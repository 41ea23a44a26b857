// An agent's ten turns with an analyst's folder, mistakes included, through the official client.
// Its arguments are those of `cordon mcp`.
import assert from "node:assert/strict";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const client = new Client(
  { name: "analyst", version: "0" },
  { versionNegotiation: { mode: "auto" } },
);
await client.connect(
  new StdioClientTransport({
    command: "cordon",
    args: ["mcp", ...process.argv.slice(2)],
    env: process.env,
  }),
);

async function call(name, args = {}) {
  const { content, isError } = await client.callTool({ name, arguments: args });
  console.log(name, content[0].text);
  return { ...JSON.parse(content[0].text), isError, pictures: content.slice(1) };
}

async function run(status, inputs, code) {
  let job = await call("run_code", { code, inputs });
  while (["queued", "running"].includes(job.status)) {
    job = await call("get_job", { job_id: job.job_id });
  }
  assert.equal(job.status, status);
  assert.equal(Boolean(job.isError), status !== "ok");
  return job;
}

const idOf = (files, name) => files.find((file) => file.name === name).file_id;

// 1. "What data do I have?"
const { files } = await call("list_files");
assert.deepEqual(files.map((file) => file.name), ["orders.csv", "目標 2025.xlsx"]);
const orders = idOf(files, "orders.csv");
const targets = `${idOf(files, "目標 2025.xlsx")}:targets.xlsx`;

// 2. "What does it look like?"
const start = await call("read_file", { file_id: orders, length: 200 });
assert.match(start.content, /^order,region,month,amount\r\n/);
assert.ok(start.next_offset > 0);

// 3. "Load it." The agent guesses the path.
let job = await run("error", [orders], "import pandas as pd\npd.read_csv('orders.csv')");
assert.match(job.hint, /\/work\/input/);
const ordersPath = job.inputs[0].path;

// 4. It reaches for a package that is not there, and looks up what is.
job = await run("error", [orders], "import dataprep");
assert.match(job.hint, /describe_environment/);
assert.match(JSON.stringify(await call("describe_environment")), /openpyxl/);

// 5. "Clean both." It tries to write over the original.
const cleaning = `
import pandas as pd
orders = pd.read_csv('${ordersPath}').drop_duplicates('order').dropna()
orders['region'] = orders.region.str.strip().str.title()
targets = pd.read_excel('/work/input/targets.xlsx', header=2).dropna(subset='Target')
targets = pd.DataFrame({
    'region': targets.Region.str.strip().str.title(),
    'target': targets.Target.astype(str).str.replace(',', '').astype(float)})
`;
job = await run("error", [orders, targets], `${cleaning}orders.to_csv('${ordersPath}')`);
assert.match(job.hint, /read-only/);

// 6. It writes new files instead.
job = await run("ok", [orders, targets], `${cleaning}
orders.to_csv('clean.csv', index=False)
targets.to_csv('targets.csv', index=False)
sorted(targets.region)`);
assert.equal(job.value, "['East', 'North', 'South', 'West']");
const cleaned = [idOf(job.artifacts, "clean.csv"), idOf(job.artifacts, "targets.csv")];

// 7. "Chart it." It expects its variables to be there still.
job = await run("error", [], "orders.groupby('region').amount.sum().plot.bar()");
assert.match(job.hint, /carry over/);

// 8. Three charts, which it can see.
const loading = `
import pandas as pd
orders = pd.read_csv('/work/input/clean.csv')
summary = pd.read_csv('/work/input/targets.csv', index_col='region')
summary['sales'] = orders.groupby('region').amount.sum()
`;
job = await run("ok", cleaned, `${loading}
import matplotlib.pyplot as plt
summary.plot.bar(title='目標と実績').figure.savefig('regions.png', dpi=400)
plt.figure()
orders.groupby('month').amount.sum().plot().figure.savefig('months.png')
plt.figure()
orders.amount.plot.hist()
plt.show()`);
assert.deepEqual(job.pictures.map((picture) => picture.type), ["image", "image", "image"]);
assert.equal(new Set(job.pictures.map((picture) => picture.data)).size, 3);
const charts = job.artifacts.map((file, number) => `${file.file_id}:chart${number}.png`);

// 9. "Put it all in a workbook."
job = await run("ok", [...cleaned, ...charts], `${loading}
from openpyxl.drawing.image import Image
with pd.ExcelWriter('report.xlsx', engine='openpyxl') as book:
    summary.sort_index().to_excel(book, sheet_name='Summary')
    for number in range(3):
        sheet = book.book.create_sheet(f'Chart {number}')
        sheet.add_image(Image(f'/work/input/chart{number}.png'))`);
const report = idOf(job.artifacts, "report.xlsx");

// 10. "Save it." Last month's has the same name.
assert.equal((await call("save_file", { file_id: report })).error.code, "already_exists");
const saved = await call("save_file", { file_id: report, name: "report 2025.xlsx" });
assert.equal(saved.saved_as, "report 2025.xlsx");

await client.close();
