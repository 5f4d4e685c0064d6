// Time zones: their offsets and their names.

const host = require("./host.js");
const { unsupported } = require("./options.js");

/** The zones whose history before 1970 is the same in every build of the zone database. */
const RELIABLE_BEFORE_1970 =
  /^(Etc\/.*|America\/(New_York|Chicago|Denver|Los_Angeles|Phoenix|Toronto|Sao_Paulo)|Europe\/(London|Paris|Berlin)|Asia\/(Tokyo|Shanghai|Calcutta)|Australia\/Sydney)$/;

/** ICU has no names for zones after this time. */
const NAMES_END = Date.UTC(9999, 11, 31);

/** @param {number} n */
const pad = (n) => `${n}`.padStart(2, "0");

/**
 * Returns the name of a bare offset, such as "GMT+5:30".
 * @param {number} offset
 * @param {boolean} long
 * @param {string} locale
 */
function offsetName(offset, long, locale) {
  const size = Math.abs(offset);
  const hours = Math.floor(size / 3600);
  const minutes = Math.floor(size / 60) % 60;
  const seconds = size % 60;
  const minus = /^(fr|sv)/.test(locale) ? "−" : "-";
  const sign = offset >= 0 ? "+" : minus;
  const afterHours = (long || minutes || seconds ? `:${pad(minutes)}` : "") + (seconds ? `:${pad(seconds)}` : "");
  return (locale === "fr-FR" ? "UTC" : "GMT") + sign + (long ? pad(hours) : hours) + afterHours;
}

/**
 * Opens a time zone, given by its name or as an offset such as "+05:30".
 * @param {string} given
 * @param {string} locale
 */
module.exports = (given, locale) => {
  const fixed = /^([+-])([01]\d|2[0-3])(?::?([0-5]\d))?$/.exec(given);
  let zone = { name: "", canonical: "UTC" };
  // The last offset that was looked up is kept, with the span of Unix seconds in which it holds.
  let offset = 0;
  let from = -Infinity;
  let until = Infinity;
  if (fixed) {
    offset = Number(`${fixed[1]}1`) * (Number(fixed[2]) * 3600 + Number(fixed[3] ?? 0) * 60);
    zone.canonical = `${offset < 0 ? "-" : "+"}${fixed[2]}:${fixed[3] ?? "00"}`;
  } else if (given !== "UTC") {
    zone = host.intlZone(given);
    if (!zone.name) throw new RangeError(`Invalid time zone specified: ${given}`);
    if (zone.canonical !== "UTC") until = -Infinity; // An empty span forces the first look-up.
  }
  const id = zone.canonical;
  /** @type {[since: number, byOffset: Record<number, string>][]} */
  let names;

  /**
   * Returns the zone's offset in seconds, at a time in milliseconds.
   * @param {number} time
   */
  function offsetAt(time) {
    const seconds = Math.floor(time / 1000);
    if (seconds < from || seconds >= until) [offset, from, until] = host.intlOffset(zone.name, seconds);
    if (time < 0 && zone.name && id !== "UTC" && !RELIABLE_BEFORE_1970.test(id)) {
      throw unsupported(`A time before 1970 in ${id}`, "UTC, offsets and major zones such as America/New_York");
    }
    return offset;
  }

  /**
   * @param {number} time
   * @param {string} style
   */
  function nameAt(time, style) {
    const seconds = offsetAt(time);
    const long = style.startsWith("long");
    if (style.endsWith("Offset") || (fixed && seconds)) return offsetName(seconds, long, locale);
    names ??= JSON.parse(host.intlZoneNames(locale, id) || "[]");
    const [since, byOffset] = names[Number(long)] ?? [0, {}];
    const isRecorded = id === "UTC" || (time >= Date.UTC(1970, since) && time < NAMES_END);
    const name = isRecorded ? byOffset[seconds / 60] : undefined;
    if (name === undefined) {
      throw unsupported(
        `The name of ${id} at this date`,
        'recent dates, or timeZoneName "shortOffset" or "longOffset"',
      );
    }
    return name || offsetName(seconds, long, locale);
  }

  return { id, offsetAt, nameAt };
};
