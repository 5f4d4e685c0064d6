// Turns the fields and files of an upload into a list of parts. The broker makes the multipart body of them.

const { Array, ArrayBuffer, Date, String, Symbol, TypeError, Uint8Array } = require("./builtins.js");
const { stringifyExact } = require("./json.js");
const { pairs } = require("./request.js");

/**
 * @typedef {object} Part It has either a work file's path, or content.
 * @property {string} name
 * @property {string} [filename]
 * @property {string | undefined} [type]
 * @property {string} [path]
 * @property {string | Uint8Array} [content]
 */

const isBlob = (/** @type {any} */ value) => ["Blob", "File"].includes(value?.[Symbol.toStringTag]);
const isBytes = (/** @type {unknown} */ value) => value instanceof ArrayBuffer || ArrayBuffer.isView(value);

/** @param {any} bytes an ArrayBuffer, or a view of one */
const viewOf = (bytes) => new Uint8Array(bytes.buffer ?? bytes, bytes.byteOffset ?? 0, bytes.byteLength);

/**
 * Returns each name with each of its values. As in a query, a list repeats its name, and a null is left out.
 * @param {string} what
 * @param {unknown} entries
 * @returns {[string, any][]}
 */
function flatten(what, entries) {
  if (entries === undefined || entries === null) return [];
  const isListOfOthers = Array.isArray(entries) && !entries.every(Array.isArray);
  if (typeof entries !== "object" || isBytes(entries) || isListOfOthers)
    throw new TypeError(`In an upload, ${what} must be an object, with a key for each field's name`);
  return pairs(entries).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter((value) => value !== undefined && value !== null)
      .map((value) => /** @type {[string, unknown]} */ ([String(name), value])),
  );
}

/** @type {(name: string, value: unknown) => Part} */
function fieldPart(name, value) {
  if (value instanceof Date) return { name, content: value.toISOString() };
  if (typeof value !== "object") return { name, content: String(value) };
  return { name, content: stringifyExact(value) ?? "", type: "application/json" };
}

/** @type {(name: string, file: any) => Promise<Part>} */
async function filePart(name, file) {
  if (typeof file === "string") return filePart(name, { path: file });
  if (isBytes(file)) return filePart(name, { content: file });
  if (isBlob(file)) return filePart(name, { content: await file.arrayBuffer(), name: file.name, type: file.type });
  const { path, content, name: filename, type, ...others } = file;
  const hasPath = typeof path === "string" && content === undefined;
  const hasContent = path === undefined && (typeof content === "string" || isBytes(content));
  if ((!hasPath && !hasContent) || pairs(others).length > 0)
    throw new TypeError(`The file "${name}" must be a path, or { path or content, name, type }`);
  if (hasPath) return { name, filename: filename || path.split("/").pop(), type, path };
  return { name, filename: filename || name, type, content: isBytes(content) ? viewOf(content) : content };
}

/**
 * Fields come before files, as some servers require.
 * @param {unknown} fields an object, or a FormData
 * @param {unknown} files
 * @returns {Promise<Part[]>}
 */
async function listParts(fields, files) {
  const parts = [];
  for (const [name, value] of flatten("the body", fields))
    parts.push(isBlob(value) || isBytes(value) ? await filePart(name, value) : fieldPart(name, value));
  for (const [name, file] of flatten("files", files)) parts.push(await filePart(name, file));
  return parts;
}

module.exports = { listParts };
