// The page of a program with many kernels and launches.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { heading, onPage, overflows, part, shows } from "./checks.js";
import { editedPage, folder, makePage, root, warpgrind } from "./support.js";

const source = join(root, "crates/html/tests/browser/program.cu");
const program = makePage("program.html", "-o", "program.wg", source);
const [STRIDED, TOTAL, TEXTURE, BULK] = [4, 6, 7, 8].map((number) => `#launch-${number}`);
const names = (page, name) => part(page, name).getByRole("rowheader").getByRole("link").allInnerTexts();
const sortBy = (page, name) => page.getByRole("table").first().getByRole("button", { name }).click();

onPage("a kernel whose launches differ shows its finding's launch throughout", program, "", async (page) => {
  await part(page, "Kernels").getByRole("link", { name: "step" }).click();
  await heading(page, "step");
  assert.ok(page.url().endsWith(STRIDED), page.url());
  await shows(page.locator(".facts"), "launch 4, the most wasteful of 6", "256 blocks of 256 threads");
  // Each of 65,536 threads takes a sector of 32 bytes.
  await shows(part(page, "Source"), "32 sectors a warp", "132 bytes apart");
  await shows(part(page, "Memory"), "2.1 MB loaded");
  await shows(part(page, "Buffers"), "262.1 kB 2.1 MB");
  await shows(part(page, "Launches").getByRole("row", { name: "launch 4" }), "2.4 MB");
});

onPage("a finding leads to the access that it names", program, TOTAL, async (page) => {
  const chosen = page.locator('details[open] [aria-pressed="true"]');
  await shows(chosen, "atomics on sum");
  await page.getByRole("button", { name: "loads from in" }).last().click();
  await shows(chosen, "loads from in");
  await part(page, "What to change").getByRole("button").first().click();
  await shows(chosen, "atomics on sum");
});

onPage("any launch opens from its row or its bar", program, STRIDED, async (page) => {
  await part(page, "Launches").getByRole("link", { name: "0", exact: true }).click();
  await page.getByText("Nothing to change").waitFor();
  await shows(part(page, "Memory"), "262.1 kB loaded");
  assert.equal(await page.title(), "step · launch 0 · program · warpgrind");
  const { width } = await page.locator(".plot svg").boundingBox();
  await page.locator(".plot svg").click({ position: { x: (1.5 * width) / 24, y: 50 } });
  await page.getByText("about launch 1.").waitFor();
  await shows(part(page, "Memory"), "524.3 kB loaded");
});

onPage("a link to a launch that is not there says so", program, "#launch-99", async (page) => {
  await shows(page.locator("main"), "There is no launch 99", "from 0 to 20");
  await page.getByRole("link", { name: "Go to the start" }).click();
  await heading(page, "All kernels");
});

onPage("picked launches are put side by side, with what differs", program, STRIDED, async (page) => {
  for (const name of ["Compare launch 0", "Compare launch 4"]) await page.getByRole("checkbox", { name }).check();
  await page.getByRole("link", { name: "All kernels" }).click();
  await page.getByRole("checkbox", { name: "Compare total" }).check();
  await page.getByRole("link", { name: "Compare the 3" }).click();
  await heading(page, "step, launch 0, step, launch 4 and total compared");
  await shows(part(page, "What differs, and why"), "global loads through L1 ×8", "Only step, launch 4: Strided access");
  await shows(part(page, "Side by side"), "through L1 262.1 kB 2.1 MB×8");
});

function diffPage() {
  for (const skipped of ["0", "4"]) warpgrind("report", "program.wg", "-s", skipped, "-c", "1", "-o", `${skipped}.wg`);
  return makePage("diff.html", "diff", "0.wg", "4.wg");
}
onPage("diff gives the same view, and the lines that changed", diffPage, "", async (page) => {
  await heading(page, "step, before and after");
  await shows(part(page, "What differs, and why"), "global loads through L1 ×8", "Only after: Strided access");
  await shows(part(page, "Lines that changed"), "program.cu:7: loads from in", "L1 262.1 kB → 2.1 MB");
  await part(page, "Side by side").getByRole("link", { name: "after" }).click();
  await heading(page, "step");
});

onPage("the table filters, sorts both ways, and has the limit and the finding", program, "", async (page) => {
  await shows(part(page, "Kernels"), "Limit First finding Shared", "Strided access", "262.1 kB in 1 KiB");
  await page.getByRole("searchbox").fill("scale<");
  await sortBy(page, "Through L1");
  assert.deepEqual((await names(page, "Kernels")).slice(2, 5), ["scale<1000>", "scale<9>", "scale<8>"]);
  await sortBy(page, "Through L1");
  assert.equal((await names(page, "Kernels"))[0], "scale<2>");
  await shows(part(page, "Kernels"), "11 of 16 match");
});

onPage("Back and reload keep the order, the open lines and the place", program, "", async (page) => {
  const position = () => page.evaluate(() => Math.round(scrollY));
  await sortBy(page, "Kernel");
  const link = part(page, "Kernels").getByRole("link", { name: "total" });
  await link.evaluate((element) => element.scrollIntoView({ block: "center" }));
  const before = await position();
  await link.click();
  await heading(page, "total");
  assert.equal(await position(), 0);
  await page.locator("summary").first().click();
  await page.locator("details[open] .uses").nth(1).waitFor();
  await page.evaluate(() => scrollTo(0, 321));
  await page.reload();
  await heading(page, "total");
  assert.deepEqual([await page.locator("details[open]").count(), await position()], [2, 321]);
  await page.evaluate(() => history.back());
  await heading(page, "All kernels");
  assert.ok(before > 0);
  assert.deepEqual([(await names(page, "Kernels"))[0], await position()], ["copy_out", before]);
  assert.equal(await page.title(), "All kernels · program · warpgrind");
});

onPage("Back closes an explanation, and closing it leaves no step behind", program, "", async (page) => {
  await part(page, "Kernels").getByRole("link", { name: "step" }).click();
  const figure = page.getByRole("button", { name: "2.1 MB loaded" }).first();
  await figure.click();
  await page.evaluate(() => history.back());
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  await figure.click();
  await page.getByRole("button", { name: "Close" }).click();
  await page.waitForFunction(() => !history.state?.sheet);
  await page.evaluate(() => history.back());
  await heading(page, "All kernels");
});

onPage("the chart has a texture's traffic, down to DRAM", program, TEXTURE, async (page) => {
  await shows(part(page, "Memory"), "Texture unit to Threads 262.1 kB loaded", "DRAM to L2 cache ~262.1 kB read");
});

onPage("the chart has bulk copies", program, BULK, async (page) => {
  await shows(part(page, "Memory"), "Bulk copies to L2 cache ~262.1 kB copied out");
});

const cluster = makePage("cluster.html", join(root, "crates/html/tests/browser/cluster.cu"));
onPage("the chart has the traffic of a cluster", cluster, "#launch-0", async (page) => {
  // Each of 2,048 threads takes 4 bytes.
  await shows(part(page, "Memory"), "Other SMs of the cluster to Threads 8.2 kB loaded");
});

onPage("a kernel's shapes are ranked, and lead to their launches", program, "", async (page) => {
  await part(page, "What the program tried").getByRole("link", { name: "scale<1000> in 3 shapes" }).click();
  await heading(page, "scale<1000> in 3 shapes");
  const slowest = part(page, "Fastest first").getByRole("row").last();
  await shows(slowest, "(2048,1,1) (32,1,1)");
  await slowest.getByRole("link").click();
  await shows(page.locator(".facts", { hasText: "launch 17" }), "2,048 blocks of 32 threads");
});

function searchPage() {
  const lines = ["__global__ void copy(float* data) { data[(blockIdx.x * 256 + threadIdx.x) * STRIDE] += 1; }"];
  lines.push("static_assert(STRIDE > 0);", "int main() { float* p; cudaMalloc(&p, 1 << 24); copy<<<512, 256>>>(p); }");
  writeFileSync(join(folder, "copy.cu"), lines.join("\n"));
  return makePage("search.html", "tune", "copy.cu", "-D", "STRIDE=16,0,1");
}
onPage("a search opens on its table, and each row on its kernel", searchPage, "", async (page) => {
  await heading(page, "copy: 3 combinations");
  await shows(page.locator("main"), "Fastest: STRIDE=1.");
  await shows(part(page, "Failed"), "STRIDE=0", "static assertion failed");
  await part(page, "Fastest first").getByRole("link").last().click();
  await heading(page, "STRIDE=16");
  await shows(part(page, "What to change"), "64 bytes");
});

function racePage() {
  const lines = ["__global__ void flip(int* out) {", "  __shared__ int tile[64];", "  tile[threadIdx.x] = 1;"];
  lines.push("  out[threadIdx.x] = tile[63 - threadIdx.x];", "}");
  lines.push("int main() { int* p; cudaMalloc(&p, 256); flip<<<1, 64>>>(p); }");
  writeFileSync(join(folder, "race.cu"), lines.join("\n"));
  assert.throws(() => makePage("race.html", "--check", "race.cu"), { status: 1 });
  return join(folder, "race.html");
}
onPage("mistakes lead the page, with both lines and the mend", racePage, "", async (page) => {
  assert.equal(await page.getByRole("heading", { level: 2 }).first().innerText(), "Mistakes");
  await shows(part(page, "Mistakes"), "Race between warps", "race.cu:3", "race.cu:4", "__syncthreads()");
});

const sampled = () =>
  editedPage("sampled.html", "program.wg", (records) => {
    const alternatives = [{ work: 1, dram: 1, time: 1.025, sites: [] }];
    records.find(({ launch }) => launch?.number === 4).launch.sampling = { share: 0.05, windows: 2, alternatives };
    return records;
  });
onPage("a sampled launch says so, and its figures have error bars", sampled, STRIDED, async (page) => {
  await shows(page.locator(".notice"), "Sampled:", "5% of its accesses");
  await shows(page.locator(".facts"), "µs ±3%");
  await shows(part(page, "Counters").getByRole("row", { name: "gpu__time_duration" }), "µs ±3%");
});

function sampledDiff() {
  warpgrind("report", "sampled.html.profile", "-s", "4", "-c", "1", "-o", "estimate.wg");
  return makePage("estimate.html", "diff", "0.wg", "estimate.wg");
}
onPage("a diff says which side was sampled", sampledDiff, "", async (page) => {
  await shows(page.locator(".notice"), "Sampled after (time ±3%)");
});

onPage(
  "the limit leads, with each unit's share, a roofline and the time by line",
  program,
  "#launch-20",
  async (page) => {
    await shows(page.locator(".limit"), "Limited by the FP32 units");
    await shows(part(page, "Limit").locator(".limits"), "FP32 units");
    // 132 SMs make 128 multiply-adds in each of 1.98 billion cycles.
    await shows(part(page, "Limit"), "Roofline for FP32", "66,908 GFLOP/s", "of the peak");
    await shows(page.locator("details[open]"), "fmaf(", "Its warps are mostly");
    assert.ok(Number.parseInt(await page.locator("details[open] .cost").innerText(), 10) > 50);
  },
);

const onTwoChips = () =>
  editedPage("chips.html", "program.wg", (records) => {
    const second = structuredClone(records.slice(1, -1));
    Object.assign(second[0].run.chip, { id: "other", name: "Another" });
    return records.toSpliced(-1, 0, ...second);
  });
onPage("a time of several launches is taken apart by launch", onTwoChips, "", async (page) => {
  const time = part(page, "Chips compared").getByRole("row", { name: "step" }).getByRole("button").last();
  await time.click();
  const sheet = page.getByRole("dialog");
  await shows(sheet.locator(".headline"), await time.innerText());
  assert.equal(await sheet.getByRole("link").count(), 6);
  await sheet.getByRole("link", { name: "Launch 2" }).click();
  await shows(page.locator(".facts", { hasText: "launch 2" }), "on Another");
});

async function fitsAPhone(page) {
  assert.equal(await overflows(page), false);
  const hint = (box) => getComputedStyle(box, "::before").content;
  assert.match(await part(page, "Kernels").locator(".scroll").evaluate(hint), /Scroll sideways/);
  await page.getByRole("link", { name: "How close is the model?" }).click();
  await heading(page, "Accuracy");
  assert.equal(await overflows(page), false);
  const linesOf = (cells) =>
    cells.map((cell) => {
      const range = document.createRange();
      range.selectNodeContents(cell);
      return new Set([...range.getClientRects()].map(({ top }) => Math.round(top))).size;
    });
  const figures = page.getByRole("cell").filter({ hasText: /^[\d.]+$/ });
  assert.deepEqual(new Set(await figures.evaluateAll(linesOf)), new Set([1]));
  await page.getByRole("link", { name: "Back to the report" }).click();
  await heading(page, "All kernels");
}
const phone = { viewport: { width: 400, height: 700 } };
onPage("at 400 px a cut table says so, and no figure is broken", program, "", fitsAPhone, phone);

onPage("a skip link passes the side list, and the focus stays below the header", program, "", async (page) => {
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  assert.equal(await page.locator("main :focus").count(), 1);
  await page.getByRole("link", { name: "How close is the model?" }).focus();
  const isClear = () =>
    document.activeElement.getBoundingClientRect().top >= document.querySelector(".top").getBoundingClientRect().bottom;
  for (let step = 0; step < 45; step++) {
    await page.keyboard.press("Shift+Tab");
    assert.ok(await page.evaluate(isClear), `after ${step} steps`);
  }
});
