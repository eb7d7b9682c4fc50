// The page's data, as the Rust types of the same names write it.

/**
 * @typedef {"counted" | "modelled" | "measured"} Certainty
 * @typedef {{text: string, certainty: Certainty | null, error?: string}} Shown
 * @typedef {{summary: string, parts: [string, string][]}} Meaning
 * @typedef {{label: string, version: string | null, name: string, chip: string, about: string, measured: boolean}} Device
 * @typedef {"seconds" | "shared" | "l1" | "l2" | "dram" | "l1_rate" | "l2_rate"} MeasureKey
 * @typedef {{number: number, count: number, shape: string, data: number | null, error: number | null, limit: string | null,
 *   finding: string | null, shared_size: number, loaded: [number, number]} & Record<MeasureKey, number | null>} LaunchRow
 * @typedef {LaunchRow & {entry: number, id: string}} Launch The script adds these two.
 * @typedef {[number, number]} LaunchPlace
 * @typedef {{title: string, place: string, pattern: string, seconds: number, gain: string | null}} Headline
 * @typedef {{device: number, name: string, process: string | null, search: number | null, launches: Launch[],
 *   shown: number, role: string, findings: Headline[]}} Entry
 * @typedef {{severity: "note" | "warning" | "error", message: string}} Notice
 * @typedef {{kind: "text", text: string} | {kind: "table", heading: string[], rows: string[][], prose: boolean}} Block
 * @typedef {{title: string, gpu: string, sections: {title: string, blocks: Block[]}[], left_out: number}} Answer
 * @typedef {{gpu: string, title: string, about: string, heading: string[], rows: string[][]}} LibraryTable
 * @typedef {{title: string, kind: string, steps: {place: string | null, code: string | null, words: string}[],
 *   also_at: string | null, missing: string, mend: string}} Mistake
 * @typedef {{title: string, devices: Device[], entries: Entry[], searches: Search[], changes: Changes | null,
 *   mistakes: Mistake[], verdict: string | null,
 *   notices: Notice[], answers: Answer[], libraries: LibraryTable[], glossary: Meaning[]}} Index
 */

/**
 * @typedef {{label: string, seconds: number, wins: boolean, launch: LaunchPlace | null}} SearchRow
 * @typedef {{title: string, gpu: string, columns: {heading: string, is_number: boolean, cells: string[]}[],
 *   rows: SearchRow[], remarks: string[], failures: [string, string[]][]}} Search
 * @typedef {{heading: string, label: string, value: Shown, amount: number | null, weight: number | null}} Item
 * @typedef {{names: string[], counts: number[], has_changed: boolean, items: Item[][], launches: (LaunchPlace | null)[],
 *   sampled: string | null, lines: {title: string, code: (string | null)[], sentences: string[]}[]}} KernelChange
 * @typedef {{origins: string[], kernels: KernelChange[], unpaired: string[][]}} Changes
 */

/**
 * @typedef {"reads" | "writes"} Direction
 * @typedef {{label: string, code: string | null, cells: string[], share: number}} Part
 * @typedef {{by: string, columns: string[], rows: Part[]}} Split
 * @typedef {{unit: string, counts: number[]}} PerUnit
 * @typedef {{steps: string[], splits: Split[], evictions: string[], per_unit: PerUnit | null,
 *   ledgers: Direction[]}} Explanation
 * @typedef {{label: string, name: string, value: Shown, meaning: number | null, remark: string,
 *   why: Explanation | null, related: number[]}} Figure
 * @typedef {{sign: string, label: string, sectors: string, bytes: string, from: string}} LedgerRow
 * @typedef {{title: string, direction: Direction | null, rows: LedgerRow[]}} LedgerTable
 */

/**
 * @typedef {"threads" | "l1" | "shared" | "constant" | "texture" | "bulk" | "cluster" | "l2" | "dram" | "host"} Place
 * @typedef {{figure: number, words: string}} Note
 * @typedef {{place: Place, about: string, notes: Note[]}} ChartNode
 * @typedef {{from: Place, to: Place, bytes: number | null, amount: Note | null, rate: Note | null}} Arrow
 * @typedef {{nodes: ChartNode[], arrows: Arrow[], remarks: string[]}} Chart
 */

/**
 * @typedef {{caption: string, width: number, offsets: (number | null)[], spots: ([number, number] | null)[]}} Lanes
 * @typedef {Lanes & {kind: "lines", lines: {adjacent: boolean, moved: number}[]}} OnLines
 * @typedef {Lanes & {kind: "banks", extra: boolean[]}} OnBanks
 * @typedef {OnLines | OnBanks} Landing
 * @typedef {{mnemonic: string, ptx_line: number, instructions: number, block: number, warp: number,
 *   landing: Landing}} Pattern
 * @typedef {{key: string, share: string, what: string, fit: string, patterns: Pattern[]}} UseRow
 * @typedef {{share: number, text: string, remark: string | null, uses: UseRow[]}} Cost
 * @typedef {{number: number, text: string, cost?: Cost}} SourceRow
 * @typedef {{file: string, ptx: boolean, rows: SourceRow[]}} Excerpt
 */

/**
 * @typedef {{name: string, size: string, share: number, cells: Shown[]}} BufferRow
 * @typedef {{cache: string, points: [number, number][], own_bytes: number, own_rate: number, caption: string}} Plot
 * @typedef {{labels: string[], launches: number[], rows: {heading: string, label: string, cells: Shown[]}[],
 *   reasons: string[]}} ChipTable
 * @typedef {{kind: string, peak_operations: number, peak_bytes: number, operations: number, intensity: number,
 *   caption: string}} Roofline
 * @typedef {{words: string, units: {name: string, busy: number, limits: boolean}[], roofline: Roofline | null}} Limit
 * @typedef {{line: string, key: string | null}} Anchor
 * @typedef {Headline & {anchor: Anchor, code: string | null, change: string, trials: string[], remark: string}} Advice
 * @typedef {{signature: string, facts: Shown[], sampled: string | null, limit: Limit | null,
 *   summary: Item[], findings: Advice[], figures: Figure[], counters: [string, number[]][],
 *   chart: Chart, ledgers: LedgerTable[], source: Excerpt[], buffers: BufferRow[], plots: Plot[],
 *   chips: ChipTable | null, observations: string[], confusions: string[], workings: [string, string][],
 *   next: [string, string] | null}} Kernel
 */

/** @param {string | number} name */
async function unpack(name) {
  const text = atob(document.getElementById(`data-${name}`)?.textContent ?? "");
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** @type {Index} */
export const index = await unpack("index");

/** @type {(launch: Launch) => Promise<Kernel | null>} */
export const loadKernel = async ({ data }) => (data === null ? null : unpack(data));

/**
 * A launch goes by its number. Where chips or processes have the same one, the second is `7.2`.
 * @type {Map<string, Launch>}
 */
export const launchesById = new Map();
const namesakes = new Map();
for (const [entry, { launches }] of index.entries.entries()) {
  for (const launch of launches) {
    const count = (namesakes.get(launch.number) ?? 0) + 1;
    namesakes.set(launch.number, count);
    Object.assign(launch, { entry, id: count === 1 ? `${launch.number}` : `${launch.number}.${count}` });
    launchesById.set(launch.id, launch);
  }
}

/** @param {{id: string}} launch */
export const link = ({ id }) => `#launch-${id}`;

/** @param {LaunchPlace} place */
export const launchAt = ([entry, place]) => index.entries[entry].launches[place];

/** @param {number} entry */
export const shownOf = (entry) => launchAt([entry, index.entries[entry].shown]);

/**
 * The numbers of the entries that the program launched on a device.
 * @param {number} device
 */
export function entriesOn(device) {
  const { entries } = index;
  return [...entries.keys()].filter((entry) => entries[entry].device === device && entries[entry].search === null);
}

/** @param {number} device */
export function searchesOn(device) {
  return [...index.searches.keys()].filter((search) => index.searches[search].gpu === index.devices[device].chip);
}

/** @param {number} device */
export function deviceLabel(device) {
  const { label, version } = index.devices[device];
  return version ? `${version}: ${label}` : label;
}
