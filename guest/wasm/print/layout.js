// Arranges the printed entries of one object on one line, in columns or one to a line.

const { floor, includes, join, list, max, min, repeat, round } = require("../primordials.js");
const { uncolored, width } = require("./text.js");

/** @typedef {import("./printer.js").Printer} Printer */

/**
 * Packs short items into rows, aiming at a block that looks square.
 * @param {Printer} printer
 * @param {string[]} items
 * @param {any} array
 * @returns {string[]} the rows, or the items if they do not suit columns
 */
function inColumns(printer, items, array) {
  const { breakLength, compact, maxArrayLength } = printer.options;
  const count = items.length - (items.length > maxArrayLength ? 1 : 0);
  const widths = list();
  let total = 0;
  let widest = 0;
  for (let i = 0; i < count; i++) {
    widths[i] = width(items[i]) + 2;
    total += widths[i];
    if (widths[i] > widest) widest = widths[i];
  }
  if (widest * 3 + printer.margin >= breakLength || (total / widest <= 5 && widest > 8)) return items;
  // A character is about 2.5 times as tall as it is wide.
  const cell = max(widest - 3 - (widest - total / items.length) ** 0.5, 1);
  const square = round((2.5 * cell * count) ** 0.5 / cell);
  const columns = min(square, floor((breakLength - printer.margin) / widest), compact * 4, 15);
  if (columns <= 1) return items;

  const columnWidths = list();
  for (let i = 0; i < count; i++) columnWidths[i % columns] = max(columnWidths[i % columns] ?? 0, widths[i]);
  let numeric = true;
  for (let i = 0; numeric && i < items.length; i++) {
    const type = typeof array[i];
    numeric = type === "number" || type === "bigint";
  }
  const rows = list();
  let row = "";
  for (let i = 0; i < count; i++) {
    const padding = repeat(" ", columnWidths[i % columns] - widths[i]);
    row += numeric ? padding + items[i] : items[i];
    if (i % columns === columns - 1 || i === count - 1) {
      rows[rows.length] = row;
      row = "";
    } else row += numeric ? ", " : `, ${padding}`;
  }
  if (count < items.length) rows[rows.length] = items[count];
  return rows;
}

/** @param {Printer} printer @param {string[]} entries @param {number} used */
function fits({ options }, entries, used) {
  let length = used + entries.length;
  if (length + entries.length > options.breakLength) return false;
  for (let i = 0; i < entries.length; i++) length += (options.colors ? uncolored(entries[i]) : entries[i]).length;
  return length <= options.breakLength;
}

/**
 * @param {Printer} printer
 * @param {string[]} entries
 * @param {string} label what precedes the brackets and may span lines, such as a stack
 * @param {string} open
 * @param {string} close
 * @param {number} height how many levels the last nested object lay below this one
 * @param {unknown} [array] the object, if its entries may go in columns
 */
function layout(printer, entries, label, open, close, height, array) {
  const { compact } = printer.options;
  const flat = !includes(label, "\n");
  if (compact === true) {
    const head = label ? `${open} ${label}` : open;
    if (flat && fits(printer, entries, 0)) return `${head} ${join(entries, ", ")} ${close}`;
    const next = `\n${repeat(" ", printer.margin + 2)}`;
    return `${head}${head.length === 1 ? " " : next}${join(entries, `,${next}`)} ${close}`;
  }
  const head = label ? `${label} ${open}` : open;
  const rows = compact >= 1 && array && entries.length > 6 ? inColumns(printer, entries, array) : entries;
  const used = entries.length + printer.margin + open.length + label.length + 10;
  if (compact >= 1 && height < compact && rows === entries && flat && fits(printer, entries, used)) {
    const line = join(entries, ", ");
    if (!includes(line, "\n")) return `${head} ${line} ${close}`;
  }
  const next = `\n${repeat(" ", printer.margin)}`;
  return `${head}${next}  ${join(rows, `,${next}  `)}${next}${close}`;
}

module.exports = { layout };
