// Launches compared: a table that sorts, and a bar for each.

/** @import {Certainty, Launch, MeasureKey} from "#model" */
/** @import {Column} from "#sorting" */
import { bar, html, replace, svg, value } from "#dom";
import { index, link } from "#model";
import { pickBox } from "#picks";
import { sortingTable } from "#sorting";
import { recalled, remember } from "#state";
import { bytes, capacity, duration, number, percent, timeError } from "#words";

/** @typedef {{key: MeasureKey, label: string, words: (amount: number) => string, certainty: Certainty}} Measure */

/** @type {Measure[]} */
const MEASURES = [
  { key: "seconds", label: "Time", words: duration, certainty: "modelled" },
  { key: "shared", label: "Shared", words: bytes, certainty: "counted" },
  { key: "l1", label: "Through L1", words: bytes, certainty: "counted" },
  { key: "l1_rate", label: "L1 hits", words: percent, certainty: "modelled" },
  { key: "l2", label: "Through L2", words: bytes, certainty: "modelled" },
  { key: "l2_rate", label: "L2 hits", words: percent, certainty: "modelled" },
  { key: "dram", label: "DRAM", words: bytes, certainty: "modelled" },
];

/**
 * Launches taken together: amounts add up, and rates are averaged over the bytes that they are shares of.
 * @param {Launch[]} launches
 * @returns {Launch}
 */
export function total(launches) {
  const sum = (/** @type {(launch: Launch) => number} */ of) => launches.reduce((all, it) => all + of(it), 0);
  const amount = (/** @type {MeasureKey} */ key) =>
    launches.every((it) => it[key] === null) ? null : sum((it) => (it[key] ?? 0) * it.count);
  const rate = (/** @type {MeasureKey} */ key, /** @type {0 | 1} */ level) => {
    const whole = sum((it) => it.loaded[level]);
    return whole > 0 ? sum((it) => (it[key] ?? 0) * it.loaded[level]) / whole : launches[0][key];
  };
  return {
    ...launches[0],
    count: sum((it) => it.count),
    seconds: amount("seconds"),
    error: launches.some((it) => it.error !== null) ? sum((it) => it.error ?? 0) : null,
    shared: amount("shared"),
    l1: amount("l1"),
    l2: amount("l2"),
    dram: amount("dram"),
    l1_rate: rate("l1_rate", 0),
    l2_rate: rate("l2_rate", 1),
  };
}

/** @param {Launch[]} launches */
const measuresOf = (launches) => MEASURES.filter(({ key }) => launches.some((launch) => launch[key] !== null));

/**
 * @param {Measure} measure
 * @param {Launch} launch
 * @param {boolean} measured
 */
function shown({ key, words, certainty }, launch, measured) {
  const [amount, error] = [launch[key], key === "seconds" ? timeError(launch) : undefined];
  return amount !== null && value({ text: words(amount), certainty: measured ? "measured" : certainty, error });
}

/**
 * A name that must be broken is broken before its template's arguments, rather than within one.
 * @param {string} name
 */
const breakable = (name) => name.split(/(?=<)/).map((part, place) => [place > 0 && html("wbr"), part]);

/** @typedef {{name: string, about: string, launch: Launch}} Row */

/**
 * @param {"Kernel" | "Launch"} title Of the first column.
 * @param {Row[]} rows
 * @param {boolean} measured
 * @param {Launch} [current] The one that the page is about.
 */
export function measureTable(title, rows, measured, current) {
  const longest = rows.reduce((most, { launch }) => Math.max(most, launch.seconds ?? 0), 0);
  /** @type {Column<Row>} */
  const first = {
    label: title,
    rises: true,
    key: ({ name }) => name,
    cell: ({ name, about, launch }) => [
      pickBox(launch, title === "Launch" ? `launch ${name}` : name),
      html("a", { href: link(launch), title: name }, ...breakable(name)),
      html("small", {}, about),
    ],
  };
  /** @type {Column<Row>[]} */
  const amounts = measuresOf(rows.map(({ launch }) => launch)).map((measure) => ({
    label: measure.label,
    key: ({ launch }) => launch[measure.key],
    cell: ({ launch }) => [
      shown(measure, launch, measured),
      measure.key === "seconds" && longest > 0 && bar((launch.seconds ?? 0) / longest),
      measure.key === "shared" && launch.shared !== null && html("small", {}, `in ${capacity(launch.shared_size)}`),
    ],
  }));
  /** @type {(label: string, key: "limit" | "finding") => Column<Row>[]} */
  const worded = (label, key) => {
    const text = (/** @type {Row} */ { launch }) => launch[key];
    return measured ? [] : [{ label, kind: "words", rises: true, key: text, cell: text }];
  };
  const columns = [
    first,
    ...amounts.slice(0, 1),
    ...worded("Limit", "limit"),
    ...worded("First finding", "finding"),
    ...amounts.slice(1),
  ];
  return sortingTable(title, columns, rows, {
    nameOf: title === "Kernel" ? ({ name }) => name : undefined,
    kindOf: ({ launch }) => launch === current && "current",
  });
}

/**
 * @param {Launch[]} unsorted
 * @param {boolean} measured
 * @param {Launch} [current] The one that the page is about.
 */
export function launchChart(unsorted, measured, current) {
  const launches = unsorted.toSorted((a, b) => a.number - b.number);
  const measures = measuresOf(launches);
  if (measures.length === 0) return null;
  let [measure, chosen] = [measures[recalled("measure", 0)], current ? launches.indexOf(current) : 0];
  // A few launches get narrow bars at the left, not wide ones.
  const slots = Math.max(launches.length, 24);
  const [bars, cursor] = [svg("path", { class: "bars" }), svg("path", { class: "chosen" })];
  const picture = svg("svg", { viewBox: `0 0 ${slots} 1`, preserveAspectRatio: "none" }, bars, cursor);
  const slider = html("input", { type: "range", max: launches.length - 1, value: 0, "aria-label": "Launch" });
  const [scale, readout] = [html("span", { class: "scale" }), html("p", { class: "readout", "aria-live": "polite" })];
  let most = 0;

  const outline = (/** @type {number} */ place) => {
    const height = (launches[place][measure.key] ?? 0) / (most || 1);
    return `M${place} 1v${-height}h${slots > 200 ? 1 : 0.8}V1z`;
  };
  const point = (/** @type {number} */ place) => {
    chosen = Math.max(0, Math.min(place, launches.length - 1));
    const launch = launches[chosen];
    cursor.setAttribute("d", outline(chosen));
    slider.value = String(chosen);
    const name = html("a", { href: link(launch) }, `Launch ${launch.number}, ${index.entries[launch.entry].name}`);
    const amount = shown(measure, launch, measured) || "none";
    replace(readout, name, ": ", amount, " ", html("small", {}, launch.shape));
  };
  const choose = (/** @type {Measure} */ next) => {
    measure = next;
    const amounts = launches.map((launch) => launch[measure.key] ?? 0);
    most = amounts.reduce((a, b) => Math.max(a, b), measure.words === percent ? 1 : 0);
    bars.setAttribute("d", launches.map((_, place) => outline(place)).join(""));
    scale.textContent = measure.words(most);
    for (const [place, tab] of tabs.entries()) tab.setAttribute("aria-pressed", String(measures[place] === next));
    point(chosen);
  };
  const tabs = measures.map((it, place) => {
    const click = () => {
      remember("measure", place);
      choose(it);
    };
    return html("button", { click }, it.label);
  });
  const open = () => location.assign(link(launches[chosen]));
  const follow = (/** @type {MouseEvent} */ { clientX }) => {
    const { left, width } = picture.getBoundingClientRect();
    const place = Math.floor(((clientX - left) / width) * slots);
    point(place);
    return place < launches.length;
  };
  slider.addEventListener("input", () => point(slider.valueAsNumber));
  slider.addEventListener("keydown", ({ key }) => key === "Enter" && open());
  picture.addEventListener("pointermove", follow);
  picture.addEventListener("click", (event) => follow(event) && open());
  choose(measure);
  const plot = html("div", { class: "plot" }, scale, picture, slider);
  return html("div", { class: "timeline" }, html("div", { class: "tabs" }, tabs), plot, readout);
}
