// Writes data/ by observing how the running Node (22 or later) formats sample values.
// What it records is locale data of the Unicode CLDR. Run it with `go generate`.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";

const LOCALES = ["en-US", "en-GB", "en-CA", "en-AU", "en-IN", "de-DE", "fr-FR", "sv-SE"];
const UNITS = [...Intl.supportedValuesOf("unit"), "kilometer-per-hour", "mile-per-hour", "meter-per-second"];
UNITS.push("mile-per-gallon", "kilobyte-per-second", "megabyte-per-second", "megabit-per-second");
const CURRENCIES = `AED ARS AUD BDT BHD BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JOD JPY KES
  KRW KWD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RON RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR`.split(/\s+/);

const save = (name, text) => writeFileSync(new URL(`data/${name}`, import.meta.url), text);
const saveJSON = (name, value) => save(`${name}.json`, `${JSON.stringify(value)}\n`);
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, i) => from + i);
const byKey = (keys, value) => Object.fromEntries(keys.map((key) => [key, value(key)]));
/** Returns the index of an item in a list, to which it is added if it is new. */
const intern = (list, item) => (list.includes(item) ? list.indexOf(item) : list.push(item) - 1);
/** Returns the text of one part of a formatted value, or undefined if it has no such part. */
const part = (format, value, type) => format.formatToParts(value).find((p) => p.type === type)?.value;

/** A template is literal text and {type:text} parts, with {n} for the digits. */
function template(format, value) {
  const text = ({ type, value }) => {
    if (/integer|group|decimal|fraction|compact/.test(type)) return "{n}";
    return type === "literal" ? value : type === "currency" ? "{currency}" : `{${type}:${value}}`;
  };
  const parts = format.formatToParts(value);
  return parts
    .map(text)
    .join("")
    .replace(/\{n\}.*\{n\}/, "{n}");
}

/** Returns a locale's number data. It also saves the units, which have their own file because they are large. */
function numbers(locale) {
  const templates = [];
  const make = (options) => new Intl.NumberFormat(locale, options);
  // Unsigned, negative and positive, for the singular and then the plural.
  const forms = (options) => {
    const base = { minimumFractionDigits: 0, maximumFractionDigits: 0, ...options };
    const auto = make(base);
    const always = make({ ...base, signDisplay: "always" });
    const scale = options.style === "percent" ? 100 : 1;
    const all = [1 / scale, 5].flatMap((n) => [template(auto, n), template(auto, -n), template(always, n)]);
    return intern(templates, all.join("|"));
  };
  const currency = (currency) => ({
    digits: make({ style: "currency", currency }).resolvedOptions().maximumFractionDigits,
    ...byKey(["symbol", "narrowSymbol", "code", "name"], (currencyDisplay) => {
      const options = { style: "currency", currency, currencyDisplay, maximumFractionDigits: 0 };
      const names = [1, 5].map((n) => part(make(options), n, "currency"));
      return [forms(options), forms({ ...options, currencySign: "accounting" }), ...new Set(names)];
    }),
  });
  // For each power of ten: what it is divided by, and the gap and suffix of the singular and the plural.
  const compact = (compactDisplay) => {
    const format = make({ notation: "compact", compactDisplay, useGrouping: false });
    const suffix = (n) => [part(format, n, "literal") ?? "", part(format, n, "compact") ?? ""];
    return range(0, 14).map((power) => [
      power + 1 - part(format, 5 * 10 ** power, "integer").length,
      suffix(10 ** power),
      suffix(5 * 10 ** power),
    ]);
  };
  const plain = make({});
  const scientific = make({ notation: "scientific" });
  saveJSON(`units-${locale}`, {
    units: byKey(UNITS, (unit) =>
      byKey(["short", "narrow", "long"], (unitDisplay) => forms({ style: "unit", unit, unitDisplay })),
    ),
    templates: templates.splice(0),
  });
  return {
    ...byKey(["group", "decimal", "minusSign"], (type) => part(plain, -12345.6, type)),
    exponent: part(scientific, 1, "exponentSeparator"),
    plain: forms({}),
    percent: forms({ style: "percent" }),
    currencies: byKey(CURRENCIES, currency),
    compact: byKey(["short", "long"], compact),
    templates,
  };
}

const NUMERIC = [undefined, "numeric", "2-digit"];
const TEXT = [undefined, "narrow", "short", "long"];
const STYLE = [undefined, "full", "long", "medium", "short"];
const CYCLE = [undefined, "h11", "h12", "h23", "h24"];
const ZONE = [undefined, "short", "long", "shortOffset", "longOffset"];
const SAMPLE = Date.UTC(2009, 1, 3, 4, 5, 6, 789);
const HOURS = range(0, 23).map((hour) => Date.UTC(2009, 1, 3, hour));
/** For each field that is written as a name, sample times that give all of its names in order. */
const LISTS = {
  era: [-1e14, 0],
  month: range(0, 11).map((month) => Date.UTC(2009, month, 3)),
  weekday: range(1, 7).map((day) => Date.UTC(2009, 1, day)),
  hour: HOURS,
  dayPeriod: [HOURS[0], HOURS[12]],
};

/** Every combination of the options, the last varying fastest. The guest indexes tables in this order. */
const combinations = (axes) =>
  Object.entries(axes).reduce(
    (all, [key, values]) => all.flatMap((o) => values.map((v) => ({ ...o, [key]: v }))),
    [{}],
  );

/** Returns a locale's date patterns, and the tables that map each combination of options to one of them. */
function dates(locale) {
  const lists = [];
  const patterns = [];
  const seen = new Map();
  // A pattern is literal text and {type,resolved option,list or width,hour cycle} fields.
  const pattern = (options) => {
    const format = new Intl.DateTimeFormat(locale, { ...options, timeZone: "America/Phoenix" });
    const resolved = format.resolvedOptions();
    const shift = 7 * 3600e3; // Phoenix is seven hours behind UTC all year.
    const field = ({ type, value }) => {
      if (type === "literal") return value;
      let detail = value.length;
      if (type === "timeZoneName") {
        const looksShort = value === "MST" || /\d/.test(value);
        detail = options.timeZoneName ?? (looksShort ? "short" : "long");
      }
      if (LISTS[type]) detail = intern(lists, LISTS[type].map((t) => part(format, t + shift, type)).join("|"));
      return `{${type},${resolved[type] ?? ""},${detail}${type === "hour" ? `,${resolved.hourCycle}` : ""}}`;
    };
    const parts = format.formatToParts(SAMPLE + shift);
    // ICU has no pattern for these fields, and appends one with a label.
    if (parts.some(({ value }) => /[(├].*: /.test(value))) return "";
    const key = JSON.stringify([parts, resolved, format.format(Date.UTC(2009, 8, 6, 7))]);
    if (!seen.has(key)) seen.set(key, parts.map(field).join(""));
    return seen.get(key);
  };
  const table = (axes, make) =>
    combinations(axes)
      .map((o) => intern(patterns, make(o)).toString(36).padStart(3, "0"))
      .join("");
  const dateAxes = { era: TEXT, weekday: TEXT, year: NUMERIC, month: [...NUMERIC, ...TEXT.slice(1)], day: NUMERIC };
  const clock = { hour: "numeric", minute: "numeric", second: "numeric" };
  const timeAxes = { hour: NUMERIC, minute: NUMERIC, second: NUMERIC, fractionalSecondDigits: [undefined, 3] };
  return {
    date: table(dateAxes, (o) => (o.era && !o.year ? "" : pattern(o))),
    // What stands between a date and a time.
    glue: table(dateAxes, (o) => {
      const both = pattern({ ...o, ...clock });
      const date = pattern(o);
      const time = pattern(clock);
      return date && both.startsWith(date) && both.endsWith(time) ? both.slice(date.length, -time.length) : "";
    }),
    // A weekday and a time have patterns of their own.
    time: table({ weekday: TEXT, ...timeAxes, hourCycle: CYCLE, timeZoneName: ZONE }, pattern),
    style: table({ dateStyle: STYLE, timeStyle: STYLE, hourCycle: CYCLE }, pattern),
    lists,
    patterns,
  };
}

/** The names of a zone by offset in minutes, and the month since which they hold. "" stands for the offset itself. */
function zoneNames(locale, timeZone, timeZoneName, offsets) {
  const format = new Intl.DateTimeFormat(locale, { timeZone, timeZoneName, year: "numeric" });
  const names = {};
  let since;
  for (const [month, offset] of offsets) {
    const name = part(format, Date.UTC(1970, month), "timeZoneName").replace(/^(GMT|UTC)[-+−].*/, "");
    names[offset] ??= name;
    if (names[offset] !== name) break;
    since = month;
  }
  return JSON.stringify([since, names]);
}

/** Saves the canonical name of each zone that Go knows, and each locale's display names for them. */
function zones() {
  const root = execFileSync("go", ["env", "GOROOT"], { encoding: "utf8" }).trim();
  const known = execFileSync("unzip", ["-Z1", `${root}/lib/time/zoneinfo.zip`], { encoding: "utf8" }).match(/.+/g);
  const canonical = (timeZone) => new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  const pairs = known.filter((name) => name !== "Factory").map((name) => [name, canonical(name)]);
  save("zones.txt", pairs.map(([name, id]) => `${name} ${id}\n`).join(""));
  // These are every third month from 2027 back to 1970, counted from January 1970.
  const months = range(0, 228).map((quarter) => 684 - 3 * quarter);
  const ids = [...new Set(pairs.map(([, id]) => id))];
  const offsets = byKey(ids, (timeZone) => {
    const format = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
    return months.map((month) => {
      const [, sign, h = 0, m = 0] = /GMT(?:(.)(\d+):(\d+))?/.exec(format.format(Date.UTC(1970, month)));
      return [month, (sign === "-" ? -1 : 1) * (h * 60 + Number(m))];
    });
  });
  for (const locale of LOCALES) {
    const names = (id) => ["short", "long"].map((width) => zoneNames(locale, id, width, offsets[id]));
    save(`zones-${locale}.txt`, ids.map((id) => `${id} [${names(id)}]\n`).join(""));
  }
}

/** Characters in order, with a DEL before each group that differs only in case or variant. Accents come first. */
function collation() {
  const [base, accent, variant] = ["base", "accent", "variant"].map(
    (s) => new Intl.Collator("en", { sensitivity: s }).compare,
  );
  const blocks = [
    [1, 0x6ff],
    [0x900, 0x97f],
    [0x1100, 0x11ff],
    [0x2000, 0x2bff],
    [0x3000, 0x30ff],
    [0x4e00, 0x9fff],
  ];
  blocks.push([0xfe00, 0xfe0f], [0xfeff, 0xff5e], [0xfffd, 0xfffd], [0x1f1e6, 0x1f1ff], [0x1f300, 0x1faff]);
  const all = blocks.flatMap(([from, to]) => range(from, to).map((c) => String.fromCodePoint(c)));
  const usable = all.filter((c) => !/\p{Cn}/u.test(c) && (c.normalize("NFD") === c || /[йЙ]/.test(c))).sort(variant);
  const marks = [];
  const letters = [];
  for (const c of usable.filter((c) => accent(c, "") !== 0)) {
    const isMark = base(c, "") === 0;
    const groups = isMark ? marks : letters;
    const group = groups.at(-1);
    const first = group?.[0];
    if (first && accent(group.at(-1), c) === 0) {
      group.push(c);
    } else if (first && !isMark && /\p{P}/u.test(c) && base(first, c) === 0) {
      // Curly quotes differ from straight ones as accents do. A soft hyphen marks the step.
      group.push("\xad", c);
    } else if (!first || (isMark ? !/[^\p{M}]/u.test(c) : base(`${first}\uffff`, c) < 0)) {
      // The condition leaves out a character that sorts as several.
      groups.push([c]);
    }
  }
  const join = (groups) => groups.map((group) => `\x7f${group.join("")}`).join("");
  return {
    ignored: `\0${usable.filter((c) => variant(c, "") === 0).join("")}`,
    marks: join(marks),
    letters: join(letters),
  };
}

const parts = {
  collation: () => saveJSON("collation", collation()),
  numbers: () => LOCALES.map((locale) => saveJSON(`numbers-${locale}`, numbers(locale))),
  dates: () => LOCALES.map((locale) => saveJSON(`dates-${locale}`, dates(locale))),
  zones,
};
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts)) parts[name]();
saveJSON("version", { cldr: process.versions.cldr, tz: process.versions.tz });
