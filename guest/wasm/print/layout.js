// Arranges the printed entries of one object: on one line, in columns, or one to a line. The constants here are
// chosen so that the output is the same as Node's.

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
  // The last item may be the note "... n more items", which gets a row of its own.
  const count = items.length - (items.length > maxArrayLength ? 1 : 0);
  const widths = list();
  let total = 0;
  let widest = 0;
  for (let i = 0; i < count; i++) {
    widths[i] = width(items[i]) + 2;
    total += widths[i];
    if (widths[i] > widest) widest = widths[i];
  }
  const tooWide = widest * 3 + printer.margin >= breakLength;
  const oneDominates = total / widest <= 5 && widest > 8;
  if (tooWide || oneDominates) return items;
  // A character is about 2.5 times as tall as it is wide.
  const cell = max(widest - 3 - (widest - total / items.length) ** 0.5, 1);
  const square = round((2.5 * cell * count) ** 0.5 / cell);
  const columns = min(square, floor((breakLength - printer.margin) / widest), compact * 4, 15);
  if (columns <= 1) return items;

  const columnWidths = list();
  for (let i = 0; i < count; i++) columnWidths[i % columns] = max(columnWidths[i % columns] ?? 0, widths[i]);
  // Numbers are aligned on the right, and anything else on the left.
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
    } else {
      row += numeric ? ", " : `, ${padding}`;
    }
  }
  if (count < items.length) rows[rows.length] = items[count];
  return rows;
}

/**
 * Reports whether the entries fit on one line, of which `used` columns are already taken.
 * @param {Printer} printer
 * @param {string[]} entries
 * @param {number} used
 */
function fits({ options }, entries, used) {
  let length = used + entries.length;
  if (length + entries.length > options.breakLength) return false;
  for (let i = 0; i < entries.length; i++) length += (options.colors ? uncolored(entries[i]) : entries[i]).length;
  return length <= options.breakLength;
}

/**
 * Joins an object's label, brackets and entries into its printed form.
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
  const labelIsOneLine = !includes(label, "\n");
  if (compact === true) {
    const opening = label ? `${open} ${label}` : open;
    if (labelIsOneLine && fits(printer, entries, 0)) return `${opening} ${join(entries, ", ")} ${close}`;
    const newline = `\n${repeat(" ", printer.margin + 2)}`;
    return `${opening}${opening.length === 1 ? " " : newline}${join(entries, `,${newline}`)} ${close}`;
  }
  const opening = label ? `${label} ${open}` : open;
  const rows = compact >= 1 && array && entries.length > 6 ? inColumns(printer, entries, array) : entries;
  const used = entries.length + printer.margin + open.length + label.length + 10;
  const mayBeOneLine = compact >= 1 && height < compact && rows === entries && labelIsOneLine;
  if (mayBeOneLine && fits(printer, entries, used)) {
    const line = join(entries, ", ");
    if (!includes(line, "\n")) return `${opening} ${line} ${close}`;
  }
  const newline = `\n${repeat(" ", printer.margin)}`;
  return `${opening}${newline}  ${join(rows, `,${newline}  `)}${newline}${close}`;
}

module.exports = { layout };
