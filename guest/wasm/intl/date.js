// Intl.DateTimeFormat. Patterns come from tables with an entry for each combination
// of options, which providers/wasm/internal/intl/generate.mjs lays out.

const { data, defined, join, locale, reader, unsupported } = require("./options.js");
const openZone = require("./zone.js");

const NUMERIC = [undefined, "numeric", "2-digit"];
const TEXT = [undefined, "narrow", "short", "long"];
const STYLE = [undefined, "full", "long", "medium", "short"];
const CYCLE = [undefined, "h11", "h12", "h23", "h24"];
const ZONE = [undefined, "short", "long", "shortOffset", "longOffset"];
const DATE = { era: TEXT, weekday: TEXT, year: NUMERIC, month: [...NUMERIC, ...TEXT.slice(1)], day: NUMERIC };
const CLOCK = { hour: NUMERIC, minute: NUMERIC, second: NUMERIC };
const TIME = { weekday: TEXT, ...CLOCK, fraction: [undefined, true], hourCycle: CYCLE, timeZoneName: ZONE };
const STYLES = { dateStyle: STYLE, timeStyle: STYLE, hourCycle: CYCLE };
const COMPONENTS = [
  "weekday",
  "era",
  "year",
  "month",
  "day",
  "hour",
  "minute",
  "second",
  "fractionalSecondDigits",
  "timeZoneName",
];
/** The calendar repeats after 400 years. */
const CALENDAR_CYCLE = 146097 * 864e5;

/** @param {ReturnType<typeof reader>} read @param {string} kind @param {boolean} isMethod */
function readComponents(read, kind, isMethod) {
  read.only("calendar", "gregory");
  read.only("numberingSystem", "latn");
  read.only("dayPeriod");
  if (/Generic$/.test(read.options.timeZoneName)) throw unsupported("A generic timeZoneName", ZONE.slice(1).join(", "));
  /** @type {Record<string, any>} */
  const o = { fractionalSecondDigits: read.integer("fractionalSecondDigits", 1, 3) };
  for (const [name, values] of Object.entries({ ...DATE, ...CLOCK, ...STYLES, timeZoneName: ZONE })) {
    o[name] = read.choice(name, values);
  }
  if (read.options.hour12 !== undefined) o.hourCycle = read.options.hour12 ? "h12" : "h23";
  if (o.fractionalSecondDigits) o.fraction = true;
  if (o.dateStyle || o.timeStyle) {
    const clash = COMPONENTS.find((name) => o[name]);
    if (clash) throw new TypeError(`Can't set option ${clash} when ${o.dateStyle ? "dateStyle" : "timeStyle"} is used`);
    const other = kind === "date" ? "timeStyle" : "dateStyle";
    if (kind !== "any" && o[other]) throw new TypeError(`Invalid option : ${other}`);
    return o;
  }
  const hasDate = kind !== "time" && (o.weekday || o.year || o.month || o.day);
  const hasTime = kind !== "date" && (o.hour || o.minute || o.second || o.fraction);
  if (!hasDate && !hasTime) {
    if (kind !== "time") o.year = o.month = o.day = "numeric";
    if (kind !== "date" && isMethod) {
      o.hour = o.minute = o.second = "numeric";
      // V8 keeps only the length of the cycle for an hour that was not asked for.
      o.hourCycle &&= o.hourCycle < "h2" ? "h12" : "h23";
    }
  }
  return o;
}

/** @param {any} tables @param {Record<string, any>} o @returns {string} */
function findPattern(tables, o) {
  const gap = o.fraction ? !o.second || !o.minute : o.hour && o.second && !o.minute;
  /** @param {string} table @param {Record<string, unknown[]>} axes */
  const lookUp = (table, axes, values = o) => {
    const at = Object.entries(axes).reduce((sum, [name, axis]) => sum * axis.length + axis.indexOf(values[name]), 0);
    const found = tables.patterns[Number.parseInt(tables[table].slice(3 * at, 3 * at + 3), 36)];
    if (found && !gap) return found;
    throw unsupported("This combination of date fields", "runs of fields without a gap, and an era with a year");
  };
  if (o.dateStyle || o.timeStyle) return lookUp("style", STYLES);
  const hasTime = o.hour || o.minute || o.second || o.fraction;
  if (!(o.era || o.year || o.month || o.day)) return lookUp("time", TIME);
  const date = lookUp("date", DATE);
  if (!hasTime && !o.timeZoneName) return date;
  const zoneOnly = `{timeZoneName,${o.timeZoneName},${o.timeZoneName}}`;
  return date + lookUp("glue", DATE) + (hasTime ? lookUp("time", TIME, { ...o, weekday: undefined }) : zoneOnly);
}

/**
 * @param {unknown} locales
 * @param {unknown} options
 * @param {"any" | "date" | "time"} kind Which fields there must be.
 * @param {boolean} isMethod Whether it is for a method of Date, whose defaults may include the time.
 */
module.exports = (locales, options, kind = "any", isMethod = false) => {
  const [tag, id] = locale(locales);
  const tables = data(`dates-${id}`);
  const read = reader("DateTimeFormat", options);
  const { timeZone = "UTC" } = read.options;
  const zone = openZone(`${timeZone}`, id);
  const o = readComponents(read, kind, isMethod);
  const fields = Array.from(findPattern(tables, o).matchAll(/\{(.*?)\}|[^{]+/g), ([text, field]) => {
    const [type, style, detail, cycle] = field ? field.split(",") : ["literal", "", text];
    return { type, style, detail, cycle, list: tables.lists[detail]?.split("|") };
  });

  /** @param {typeof fields[0]} field @param {Date} local @param {number} year @param {number} time @returns {string} */
  function render({ type, detail, list }, local, year, time) {
    switch (type) {
      case "literal":
        return detail;
      case "era":
        return list[Number(year > 0)];
      case "year": {
        const ofEra = year > 0 ? year : 1 - year;
        return detail === "2" ? `${ofEra % 100}`.padStart(2, "0") : `${ofEra}`;
      }
      case "month":
        return list[local.getUTCMonth()];
      case "weekday":
        return list[local.getUTCDay()];
      case "hour":
        return list[local.getUTCHours()];
      case "dayPeriod":
        return list[Number(local.getUTCHours() >= 12)];
      case "fractionalSecond":
        return `${local.getUTCMilliseconds()}`.padStart(3, "0").slice(0, o.fractionalSecondDigits);
      case "timeZoneName":
        return zone.nameAt(time, detail);
    }
    const value =
      type === "day" ? local.getUTCDate() : type === "minute" ? local.getUTCMinutes() : local.getUTCSeconds();
    return `${value}`.padStart(Number(detail), "0");
  }

  /** @param {unknown} date */
  function formatToParts(date = Date.now()) {
    const time = new Date(Number(date)).getTime();
    if (Number.isNaN(time)) throw new RangeError("Invalid time value");
    // An offset must not push a date past the range of Date.
    const cycles = Math.trunc(time / 8e15);
    const local = new Date(time - cycles * CALENDAR_CYCLE + zone.offsetAt(time) * 1000);
    const year = local.getUTCFullYear() + cycles * 400;
    return fields.map((field) => ({ type: field.type, value: render(field, local, year, time) }));
  }

  function resolvedOptions() {
    const hourCycle = fields.find(({ type }) => type === "hour")?.cycle;
    const styles = COMPONENTS.map((name) => [name, fields.find(({ type }) => type === name)?.style || undefined]);
    return defined({
      locale: tag,
      calendar: "gregory",
      numberingSystem: "latn",
      timeZone: zone.id,
      hourCycle,
      hour12: hourCycle ? hourCycle < "h2" : undefined,
      ...Object.fromEntries(styles),
      fractionalSecondDigits: o.fractionalSecondDigits,
      dateStyle: o.dateStyle,
      timeStyle: o.timeStyle,
    });
  }

  return {
    formatToParts,
    // Node keeps the narrow space before AM and PM in the parts alone.
    format: (/** @type {unknown} */ date) => join(formatToParts(date)).replaceAll("\u202f", " "),
    resolvedOptions,
  };
};
