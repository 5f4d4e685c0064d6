// Seeded combinations of locale, options and value. matrix(kind, seed, count) returns a
// [description, result] pair for each. The kind "common" holds the everyday en-US ones.
function matrix(kind, seed, count) {
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const pick = (list) => list[Math.floor(random() * list.length)];
  const one = (words) => pick(words.split(" "));
  const some = (chance, axes) =>
    Object.fromEntries(Object.entries(axes).filter(() => random() < chance).map(([name, values]) => [name, typeof values === "string" ? one(values) : pick(values)]));
  const locale = () => one("en-US en-US en-US en en-GB en-CA en-AU en-IN de-DE de fr-FR sv-SE sv-se ja-JP");
  const number = () => random() < 0.4
    ? pick([0, -0, 1, -1, 0.5, 1.5, 2.5, 1.005, 0.01, 999.9995, 999999, 999.5, 1000, 1e6, 2e9, 1e15, 1e21, 1e-7, NaN, Infinity, -Infinity, 12345678901234567890123n, "1234.5678901234567890123", null])
    : Number(((random() - 0.3) * Number(`1e${Math.floor(random() * 18 - 4)}`)).toPrecision(pick([1, 2, 4, 8, 17])));
  const recent = () => Math.floor(1.2e12 + random() * 5e11);
  const time = () => (random() < 0.8 ? recent() : pick([0, -1, -6e10 * random(), -3e12 * random(), 1e12 * random(), -7e13, 4e12, 8.64e15, NaN]));
  const [NUMERIC, TEXT, STYLE] = ["numeric 2-digit", "narrow short long", "full long medium short"];
  const MAJOR = "UTC America/New_York America/Chicago America/Denver America/Los_Angeles Europe/London Europe/Paris Europe/Berlin Asia/Tokyo Asia/Kolkata Asia/Shanghai Australia/Sydney";
  const ZONES = `${MAJOR} america/toronto America/Phoenix America/Sao_Paulo US/Pacific EST Etc/GMT+5 GMT Asia/Kathmandu Europe/Dublin Europe/Moscow Europe/Amsterdam Australia/Lord_Howe Africa/Cairo Pacific/Auckland America/St_Johns +05:30 -08 Local Mars/Base`;
  const letters = [..."aAbBeEoOsSzZ0012 9_-.,/$'éÉèêäÄöñçåøØłßæœðйиЯяαΩ中文あア한😀🎉…™²’‘“”\"—€\t\u200d\ufe0f"];
  const word = (from) => Array.from({ length: pick([0, 1, 1, 2, 2, 3, 5]) }, () => pick(from)).join("");
  // V8 misreports: it takes the letters of a pattern's literal text for fields, and loses the priority when zeros are stripped.
  const resolved = (format) => {
    const options = format.resolvedOptions();
    if (options.trailingZeroDisplay === "stripIfInteger") delete options.roundingPriority;
    const wordy = options.timeZone && format.formatToParts(1.5e12).some((p) => p.type === "literal" && /[a-z]/i.test(p.value));
    return wordy ? [options.locale, options.timeZone] : options;
  };
  const all = (format, ...args) => [format.format(...args), format.formatToParts(...args), resolved(format)];
  const run = {
    NumberFormat: (l, o, n) => all(new Intl.NumberFormat(l, o), n),
    DateTimeFormat: (l, o, t) => all(new Intl.DateTimeFormat(l, o), t),
    ListFormat: (l, o, list) => all(new Intl.ListFormat(l, o), list),
    RelativeTimeFormat: (l, o, n, unit) => all(new Intl.RelativeTimeFormat(l, o), n, unit),
    PluralRules: (l, o, n) => new Intl.PluralRules(l, o).select(n),
    number: (l, o, n) => Number(n).toLocaleString(l, o),
    date: (l, o, t, part) => new Date(t)[`toLocale${part}String`](l, o),
    compare: (l, o, ...words) => words.map((a) => words.map((b) => a.localeCompare(b, l, o) + 1).join("")).join(),
  };
  const collation = () => some(0.4, { numeric: [true], sensitivity: "base accent case variant", caseFirst: "upper lower false" });
  const words = (from) => Array.from({ length: 6 }, () => word(from));
  const cases = {
    numbers: () => ["NumberFormat", locale(), {
      style: one("decimal decimal percent currency currency unit"),
      currency: one("USD EUR GBP JPY INR CHF CAD SEK KWD usd XAU"),
      unit: one("meter kilometer-per-hour byte megabyte celsius percent hour day liter pound"),
      ...some(0.25, { currencyDisplay: "code name narrowSymbol", unitDisplay: TEXT, notation: "compact compact scientific engineering", compactDisplay: "short long", minimumFractionDigits: [0, 1, 2], maximumFractionDigits: [0, 1, 2, 5] }),
      ...some(0.1, { currencySign: "accounting", minimumSignificantDigits: [1, 3], maximumSignificantDigits: [1, 3, 6], minimumIntegerDigits: [2, 5], useGrouping: [true, false, "min2"], signDisplay: "never always exceptZero negative", roundingMode: "ceil floor expand trunc halfEven halfCeil halfTrunc", trailingZeroDisplay: "stripIfInteger", roundingPriority: "morePrecision lessPrecision" }),
    }, number()],
    dates() {
      const options = {
        ...(random() < 0.2 ? some(0.7, { dateStyle: STYLE, timeStyle: STYLE }) : {
          ...some(pick([0, 0.5, 0.9]), { weekday: TEXT, year: NUMERIC, month: `${NUMERIC} ${TEXT}`, day: NUMERIC }),
          ...some(pick([0, 0.5, 0.9]), { hour: NUMERIC, minute: NUMERIC, second: NUMERIC }),
          ...some(0.05, { era: TEXT, fractionalSecondDigits: [1, 2, 3] }),
          ...some(0.3, { timeZoneName: "short short long shortOffset longOffset" }),
        }),
        ...some(0.2, { hour12: [true, false], hourCycle: "h11 h12 h23 h24" }),
        ...some(0.7, { timeZone: ZONES }),
      };
      return random() < 0.6 ? ["DateTimeFormat", locale(), options, time()] : ["date", locale(), options, time(), pick(["", "Date", "Time"])];
    },
    collation: () => ["compare", locale(), collation(), ...words(random() < 0.5 ? letters : [pick(letters), ..."aAáeEsß01"])],
    english: () => pick([
      ["PluralRules", "en", some(0.5, { type: "ordinal", minimumFractionDigits: [0, 1] }), pick([0, 1, -1, 2, 3, 11, 12, 21, 22, 103, 113, 1.5, 1.0001, NaN])],
      ["ListFormat", "en-US", some(0.7, { type: "conjunction disjunction unit", style: TEXT }), [..."abcd"].slice(pick([0, 1, 2, 3, 4]))],
      ["RelativeTimeFormat", "en", some(0.7, { numeric: "auto", style: TEXT }), pick([0, -0, 1, -1, 2, -2, 1.5, 0.999, 1.0005, 1234.5675]), one("year quarter months week day days hour minute seconds eon")],
    ]),
    common: () => pick([
      ["number", pick([undefined, "en-US"]), { ...pick([{}, { style: "percent" }, { style: "currency", currency: one("USD EUR GBP JPY") }]), ...some(0.4, { minimumFractionDigits: [0, 2], maximumFractionDigits: [2, 4], signDisplay: "always" }) }, number()],
      ["number", "en-US", { notation: "compact", ...some(0.5, { compactDisplay: "long", maximumFractionDigits: [1] }) }, number()],
      ["date", pick([undefined, "en-US"]), { timeZone: one(MAJOR), ...pick([{}, { timeZoneName: "short" }, { weekday: "long", year: "numeric", month: one("short long"), day: NUMERIC.split(" ")[0] }, { hour: one(NUMERIC), minute: "2-digit", hourCycle: one("h12 h23") }]) }, recent(), pick(["", "Date", "Time"])],
      ["date", "en-US", { timeZone: one(MAJOR), dateStyle: one(STYLE), timeStyle: one("short medium long") }, recent(), ""],
      ["compare", undefined, collation(), ...words(letters.slice(0, 30))],
    ]),
  };
  return Array.from({ length: count }, () => {
    const [name, ...args] = cases[kind]();
    const description = JSON.stringify([name, ...args], (_, v) => (typeof v === "bigint" || typeof v === "number" ? String(v) : v));
    try {
      return [description, JSON.stringify(run[name](...args))];
    } catch (error) {
      return [description, /is not supported in this sandbox\. Supported: ./.test(error.message) ? `unsupported ${error.name}` : error.name];
    }
  });
}
