// Intl.DateTimeFormat. Patterns come from tables with an entry for each combination
// of options, which providers/wasm/internal/intl/generate.mjs lays out.

const { data, defined, join, locale, reader, unsupported } = require("./options.js");
const openZone = require("./zone.js");

// The values of each option, and the options that index each table. Their order must match
// generate.mjs.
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
/** The Gregorian calendar repeats after 400 years, which is this many milliseconds. */
const CALENDAR_CYCLE = 146097 * 864e5;

/**
 * Reads the options that choose the fields, and fills in the defaults.
 * @param {ReturnType<typeof reader>} read
 * @param {string} kind
 * @param {boolean} isMethod
 */
function readComponents(read, kind, isMethod) {
  read.only("calendar", "gregory");
  read.only("numberingSystem", "latn");
  read.only("dayPeriod");
  if (/Generic$/.test(read.options.timeZoneName)) throw unsupported("A generic timeZoneName", ZONE.slice(1).join(", "));
  /** @type {Record<string, any>} */
  const chosen = { fractionalSecondDigits: read.integer("fractionalSecondDigits", 1, 3) };
  for (const [name, values] of Object.entries({ ...DATE, ...CLOCK, ...STYLES, timeZoneName: ZONE })) {
    chosen[name] = read.choice(name, values);
  }
  if (read.options.hour12 !== undefined) chosen.hourCycle = read.options.hour12 ? "h12" : "h23";
  if (chosen.fractionalSecondDigits) chosen.fraction = true;
  if (chosen.dateStyle || chosen.timeStyle) {
    const clash = COMPONENTS.find((name) => chosen[name]);
    if (clash)
      throw new TypeError(`Can't set option ${clash} when ${chosen.dateStyle ? "dateStyle" : "timeStyle"} is used`);
    const other = kind === "date" ? "timeStyle" : "dateStyle";
    if (kind !== "any" && chosen[other]) throw new TypeError(`Invalid option : ${other}`);
    return chosen;
  }
  const hasDate = kind !== "time" && (chosen.weekday || chosen.year || chosen.month || chosen.day);
  const hasTime = kind !== "date" && (chosen.hour || chosen.minute || chosen.second || chosen.fraction);
  if (!hasDate && !hasTime) {
    if (kind !== "time") {
      chosen.year = "numeric";
      chosen.month = "numeric";
      chosen.day = "numeric";
    }
    if (kind !== "date" && isMethod) {
      chosen.hour = "numeric";
      chosen.minute = "numeric";
      chosen.second = "numeric";
      // If the hour was not asked for, V8 keeps only whether the cycle has 12 hours (h11, h12) or 24.
      chosen.hourCycle &&= chosen.hourCycle < "h2" ? "h12" : "h23";
    }
  }
  return chosen;
}

/**
 * Returns the locale's pattern for the chosen fields.
 * @param {any} tables
 * @param {Record<string, any>} chosen
 * @returns {string}
 */
function findPattern(tables, chosen) {
  const hasGap = chosen.fraction ? !chosen.second || !chosen.minute : chosen.hour && chosen.second && !chosen.minute;
  /**
   * @param {string} table
   * @param {Record<string, unknown[]>} axes
   */
  const lookUp = (table, axes, values = chosen) => {
    // A table has three base-36 digits for each combination of its axes, with the last axis varying fastest.
    let at = 0;
    for (const [name, axis] of Object.entries(axes)) at = at * axis.length + axis.indexOf(values[name]);
    const found = tables.patterns[Number.parseInt(tables[table].slice(3 * at, 3 * at + 3), 36)];
    if (found && !hasGap) return found;
    throw unsupported("This combination of date fields", "runs of fields without a gap, and an era with a year");
  };
  if (chosen.dateStyle || chosen.timeStyle) return lookUp("style", STYLES);
  const hasTime = chosen.hour || chosen.minute || chosen.second || chosen.fraction;
  if (!(chosen.era || chosen.year || chosen.month || chosen.day)) return lookUp("time", TIME);
  const date = lookUp("date", DATE);
  if (!hasTime && !chosen.timeZoneName) return date;
  const zoneOnly = `{timeZoneName,${chosen.timeZoneName},${chosen.timeZoneName}}`;
  return date + lookUp("glue", DATE) + (hasTime ? lookUp("time", TIME, { ...chosen, weekday: undefined }) : zoneOnly);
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
  const chosen = readComponents(read, kind, isMethod);
  // A pattern is literal text and fields of the form {type,style,detail,cycle}. The detail is a width, a
  // zone's style, or the index of a list of names.
  const fields = Array.from(findPattern(tables, chosen).matchAll(/\{(.*?)\}|[^{]+/g), ([text, field]) => {
    const [type, style, detail, cycle] = field ? field.split(",") : ["literal", "", text];
    return { type, style, detail, cycle, list: tables.lists[detail]?.split("|") };
  });

  /**
   * Returns the text of one field. The UTC fields of `local` are those of the time in the zone.
   * @param {typeof fields[0]} field
   * @param {Date} local
   * @param {number} year
   * @param {number} time
   * @returns {string}
   */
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
        return `${local.getUTCMilliseconds()}`.padStart(3, "0").slice(0, chosen.fractionalSecondDigits);
      case "timeZoneName":
        return zone.nameAt(time, detail);
    }
    let value;
    if (type === "day") value = local.getUTCDate();
    else if (type === "minute") value = local.getUTCMinutes();
    else value = local.getUTCSeconds();
    return `${value}`.padStart(Number(detail), "0");
  }

  /** @param {unknown} date */
  function formatToParts(date = Date.now()) {
    const time = new Date(Number(date)).getTime();
    if (Number.isNaN(time)) throw new RangeError("Invalid time value");
    // The zone's offset could push an extreme date out of Date's range, so such a date is moved by 400
    // years.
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
      fractionalSecondDigits: chosen.fractionalSecondDigits,
      dateStyle: chosen.dateStyle,
      timeStyle: chosen.timeStyle,
    });
  }

  return {
    formatToParts,
    // Node has a narrow space before AM and PM in formatToParts, but a plain one in format.
    format: (/** @type {unknown} */ date) => join(formatToParts(date)).replaceAll("\u202f", " "),
    resolvedOptions,
  };
};
