// Launches side by side: those that the reader picked, or a kernel before and after a change.

/** @import {Item, Kernel, KernelChange, Launch} from "#model" */
import { groupRow, html, prose, row, section, table, value } from "#dom";
import { deviceLabel, index, launchAt, link, loadKernel } from "#model";
import { capital, list, number, trend } from "#words";

/** @typedef {{name: string, launch: Launch | null, kernel: Kernel | null, items: Item[]}} Side */

const MOST_DIFFERENCES = 3;
const MOST_LINES = 3;
/** Figures closer than this are not called different. */
const NOISE = 0.02;

/** @param {Launch[]} launches */
export async function comparison(launches) {
  const entries = launches.map(({ entry }) => index.entries[entry]);
  const kernels = await Promise.all(launches.map(loadKernel));
  const isShared = (/** @type {string[]} */ texts, /** @type {number} */ place) =>
    texts.indexOf(texts[place]) !== texts.lastIndexOf(texts[place]);
  // Each name gains only what it takes to tell it from the others.
  let names = entries.map(({ name }) => name);
  if (entries.some(({ device }) => device !== entries[0].device)) {
    names = names.map((name, place) => `${name} (${deviceLabel(entries[place].device)})`);
  }
  names = names.map((name, place, all) => (isShared(all, place) ? `${name}, launch ${launches[place].id}` : name));
  const sides = launches.map((launch, place) => {
    const kernel = kernels[place];
    return { name: names[place], launch, kernel, items: kernel?.summary ?? [] };
  });
  return [html("header", {}, html("h1", {}, `${list(names)} compared`)), ...sideBySide(sides, "For one launch each.")];
}

/** @param {KernelChange} change */
export async function changePage({ names, counts, items, launches, sampled, lines }) {
  const own = launches.map((place) => place && launchAt(place));
  const kernels = await Promise.all(own.map((launch) => launch && loadKernel(launch)));
  const sides = ["before", "after"].map((name, side) => ({
    name,
    launch: own[side],
    kernel: kernels[side],
    items: items[side],
  }));
  const lead = counts.some((count) => count > 1)
    ? `For one launch, averaged over ${number(counts[0])} before and ${number(counts[1])} after.`
    : "For one launch each.";
  const [why, figures, costliest] = sideBySide(sides, lead);
  const cards = lines.map(({ title, code, sentences }) => {
    const quotes = code[0] === code[1] ? [code[0]] : [code[0] && `− ${code[0]}`, code[1] && `+ ${code[1]}`];
    const quoted = quotes.map((text) => text && html("p", {}, html("code", {}, text)));
    return html(
      "li",
      {},
      html("h3", {}, prose(title)),
      quoted,
      sentences.map((text) => html("p", {}, prose(text))),
    );
  });
  const changed = cards.length > 0 && section("Lines that changed", "", html("ol", { class: "findings" }, cards));
  const notice = sampled && html("p", { class: "notice" }, sampled);
  return [html("header", {}, html("h1", {}, changeTitle(names))), notice, why, changed, figures, !changed && costliest];
}

/** @param {string[]} names */
export const changeTitle = ([before, after]) =>
  before === after ? `${after}, before and after` : `${before} → ${after}`;

export function changesPage() {
  const { origins, kernels, unpaired } = index.changes ?? { origins: [], kernels: [], unpaired: [] };
  const rows = kernels.map(({ names, items, has_changed, sampled }, place) => {
    const times = items.map((own) => find(own, "", "time"));
    const largest = has_changed ? list(differences(items[0], items[1])) : "no figure changed by more than 1%";
    const name = html("a", { href: `#change-${place}` }, names[0] === names[1] ? names[0] : names.join(" → "));
    const cells = [...times.map((time) => time && value(time.value)), change(times[0], times[1]), largest];
    return row([name, sampled && html("small", {}, "sampled")], cells);
  });
  const facts = ["Before", "After"].map((side, place) => html("span", {}, `${side}: ${origins[place]}`));
  const headings = ["Kernel", "Time before", "after", "change", "Largest differences"];
  return [
    html("header", {}, html("h1", {}, "What changed"), html("p", { class: "facts" }, facts)),
    rows.length > 0 && section("Kernels", "For one launch of each.", table(headings, rows, "ends-in-prose")),
    ...["Only before", "Only after"].map(
      (title, side) => unpaired[side]?.length > 0 && section(title, "", html("p", {}, list(unpaired[side]))),
    ),
  ];
}

/** @type {(items: Item[], heading: string, label: string) => Item | undefined} */
const find = (items, heading, label) => items.find((it) => it.heading === heading && it.label === label);

/** @type {(first: Item | undefined, other: Item | undefined) => string} */
function change(first, other) {
  if (typeof first?.amount !== "number" || typeof other?.amount !== "number") return "";
  if (first.value.text === other.value.text) return "";
  if (!first.value.text.endsWith("%")) return trend(first.amount, other.amount);
  const points = Math.round(other.amount - first.amount);
  return points === 0 ? "" : `${points > 0 ? "+" : "−"}${Math.abs(points)} points`;
}

/**
 * The costs that differ most, in words.
 * @param {Item[]} first
 * @param {Item[]} other
 */
function differences(first, other) {
  // What a simulated launch lacks is 0. What a real profiler's file lacks is unknown.
  const areWhole = [...first, ...other].every((item) => item.value.certainty !== "measured");
  const pairs = [...first, ...other.filter(({ heading, label }) => !find(first, heading, label))].flatMap((item) => {
    const [from, to] = [first, other].map((own) => find(own, item.heading, item.label)?.amount ?? (areWhole ? 0 : NaN));
    const differs = Math.abs(to - from) > NOISE * Math.max(from, to);
    return item.weight && differs ? [{ item, from, to, size: item.weight * Math.abs(to - from) }] : [];
  });
  const largest = pairs.toSorted((a, b) => b.size - a.size).slice(0, MOST_DIFFERENCES);
  return largest.map(({ item, from, to }) => `${item.heading} ${item.label} ${trend(from, to)}`.trim());
}

/**
 * @param {Side[]} sides The others are held against the first.
 * @param {string} lead
 */
function sideBySide(sides, lead) {
  const cards = sides.slice(1).map((side) => {
    const sentences = reasons(sides[0], side).map((text) => html("p", {}, prose(text)));
    return html("li", {}, html("h3", {}, `${side.name}, against ${sides[0].name}`), sentences);
  });
  const columns = sides.map(({ name, kernel }) =>
    html("div", {}, html("h3", {}, name), kernel && costliestLines(kernel)),
  );
  const hasLines = sides.some(({ kernel }) => kernel?.source.length);
  return [
    section("What differs, and why", "", html("ul", { class: "findings plain" }, cards)),
    section("Side by side", lead, figures(sides)),
    hasLines && section("Costliest lines", "", html("div", { class: "columns" }, columns)),
  ];
}

/** @type {(first: Side, other: Side) => string[]} */
function reasons(first, other) {
  const [before, after] = [first, other].map(({ items }) => find(items, "", "time"));
  const [was, is] = [first, other].map(({ launch }) => launch?.limit);
  const mark = (/** @type {Item} */ { value }) => `${value.certainty === "modelled" ? "~" : ""}${value.text}`;
  const largest = differences(first.items, other.items);
  const only = (/** @type {Side} */ own, /** @type {Side} */ rest) =>
    (own.kernel?.findings ?? [])
      .filter(({ title }) => rest.launch?.limit && rest.kernel?.findings.every((it) => it.title !== title))
      .map(({ title, place, pattern }) => `Only ${own.name}: ${title} at ${place}. ${pattern}`);
  const sentences = [
    before &&
      after &&
      change(before, after) &&
      `It takes ${mark(after)}, not ${mark(before)} (${change(before, after)}).`,
    was && is && (was === is ? `Both are limited by ${is}.` : `It is limited by ${is}, not by ${was}.`),
    largest.length > 0 ? `The largest differences in work: ${list(largest)}.` : "No figure of their work differs.",
    ...only(first, other),
    ...only(other, first),
  ];
  const lacking = [first, other].find(({ items }) => items.length === 0);
  return lacking ? [`The page has no figures for ${lacking.name}.`] : sentences.flatMap((it) => it || []);
}

/** @param {Side[]} sides */
function figures(sides) {
  const all = sides.flatMap(({ items }) => items);
  const lines = [...new Set(all.map(({ heading }) => heading))].flatMap((heading) => {
    const labels = new Set(all.filter((it) => it.heading === heading).map(({ label }) => label));
    const rows = [...labels].map((label) => {
      const items = sides.map(({ items }) => find(items, heading, label));
      const cells = items.map((item) => (item ? [value(item.value), html("small", {}, change(items[0], item))] : "–"));
      return row(label, cells, { class: items.every((it) => it?.value.text === items[0]?.value.text) && "same" });
    });
    return heading ? [groupRow(capital(heading), sides.length + 1), ...rows] : rows;
  });
  const headings = sides.map(({ name, launch }) =>
    launch ? [html("a", { href: link(launch) }, name), html("small", {}, launch.shape)] : name,
  );
  return table(["", ...headings], lines, "compared");
}

/** @param {Kernel} kernel */
function costliestLines({ source }) {
  const lines = source.flatMap(({ rows }) => rows.flatMap(({ cost, ...line }) => (cost ? [{ ...line, cost }] : [])));
  return lines
    .toSorted((a, b) => b.cost.share - a.cost.share)
    .slice(0, MOST_LINES)
    .map(({ number, text, cost }) => {
      const use = cost.uses[0];
      const code = html("code", {}, `${number}: ${text.trim()}`);
      return html(
        "p",
        {},
        code,
        html("small", {}, prose(`${cost.text}. ${use ? `${capital(use.what)} ${use.fit}.` : cost.remark}`)),
      );
    });
}
