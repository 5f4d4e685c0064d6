// console.table.

const P = require("../primordials.js");
const { arePairs, remaining } = require("./entries.js");
const { inspect } = require("./inspect.js");
const { isObject, kindOf } = require("./kind.js");
const { width } = require("./text.js");

const { join, keys, list, repeat } = P;

/** @typedef {{heading: string, cells: string[]}} Column */

/**
 * Prints a value for one cell of the table, briefly and on one line.
 * @param {any} value
 */
function cell(value) {
  const big = typeof value === "object" && value !== null && !isList(value) && keys(value).length > 2;
  return inspect(value, { depth: big ? -1 : 0, maxArrayLength: 3, breakLength: Infinity });
}

/** @param {unknown} value */
const isList = (value) => P.isArray(value) || P.typedName(value) !== undefined;

/**
 * @param {string} heading
 * @param {any[]} items
 * @param {(item: any, index: number) => string} show
 */
function column(heading, items, show) {
  const cells = list();
  for (let i = 0; i < items.length; i++) cells[i] = show(items[i], i);
  return { heading, cells };
}

/**
 * Returns the columns for a Map, a Set or one of their iterators.
 * @param {any[]} items
 * @param {boolean} pairs
 * @returns {Column[]}
 */
function iterationColumns(items, pairs) {
  const index = column("(iteration index)", items, (_, i) => `${i}`);
  if (!pairs) return [index, column("Values", items, cell)];
  return [index, column("Key", items, (pair) => cell(pair[0])), column("Values", items, (pair) => cell(pair[1]))];
}

/**
 * Returns the columns for an array or an object: one for each property that any row has, and one called "Values"
 * for the rows that are primitives.
 * @param {any} data
 * @param {string[]} [wanted]
 * @returns {Column[]}
 */
function propertyColumns(data, wanted) {
  const rows = keys(data);
  const byName = P.setPrototypeOf({}, null);
  const values = list();
  for (let row = 0; row < rows.length; row++) {
    const item = data[rows[row]];
    if (!wanted && !isObject(item)) {
      values[row] = cell(item);
      continue;
    }
    const names = wanted ?? keys(item);
    for (let i = 0; i < names.length; i++) {
      byName[names[i]] ??= list();
      if (isObject(item) && P.hasOwn(item, names[i])) byName[names[i]][row] = cell(item[names[i]]);
    }
  }
  const columns = list();
  columns[0] = { heading: "(index)", cells: rows };
  const headings = keys(byName);
  for (let i = 0; i < headings.length; i++) columns[i + 1] = { heading: headings[i], cells: byName[headings[i]] };
  if (values.length) columns[columns.length] = { heading: "Values", cells: values };
  return columns;
}

/** @param {Column[]} columns */
function draw(columns) {
  const height = columns[0].cells.length;
  const lines = list();
  const rules = list();
  for (let c = 0; c < columns.length; c++) {
    const { heading, cells } = columns[c];
    let widest = width(heading);
    for (let row = 0; row < height; row++) widest = P.max(widest, width(cells[row] ?? ""));
    rules[c] = repeat("─", widest + 2);
    for (let line = 0; line <= height; line++) {
      const text = line ? (cells[line - 1] ?? "") : heading;
      lines[line] = `${lines[line] ?? "│"} ${text}${repeat(" ", widest - width(text))} │`;
    }
  }
  lines[0] += `\n├${join(rules, "┼")}┤`;
  return `┌${join(rules, "┬")}┐\n${join(lines, "\n")}\n└${join(rules, "┴")}┘`;
}

/**
 * @param {object} data
 * @param {string[]} [wanted] the columns to show
 */
function table(data, wanted) {
  const kind = kindOf(data);
  let items;
  if (kind === "Map") items = remaining(P.mapEntries(data), "Map Iterator");
  else if (kind === "Set") items = remaining(P.setValues(data), "Set Iterator");
  else if (kind === "Map Iterator" || kind === "Set Iterator") items = remaining(data, kind);
  if (!items) return draw(propertyColumns(data, wanted));
  const pairs = kind === "Map" || (kind === "Map Iterator" && arePairs(items));
  return draw(iterationColumns(items, pairs));
}

module.exports = { table };
