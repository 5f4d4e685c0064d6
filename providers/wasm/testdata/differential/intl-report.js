const sales = [
  { name: "Zoë", total: 1234567.891, at: "2024-03-10T06:59:59Z" },
  { name: "adam", total: -0.005, at: "2024-03-10T07:00:00Z" },
  { name: "Émile", total: 1.005, at: "2024-12-31T23:30:00Z" },
  { name: "Bob", total: 999999.5, at: "2024-07-04T16:00:00Z" },
];
const usd = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
const short = Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
for (const { name, total, at } of sales.sort((a, b) => a.name.localeCompare(b.name))) {
  const date = new Date(at);
  console.log(name.toLocaleUpperCase(), usd.format(total), short.format(total), total.toLocaleString());
  console.log(date.toLocaleString(), date.toLocaleDateString("en-GB"), date.toLocaleString("sv-SE"));
  console.log(date.toLocaleTimeString("en-US", { timeZone: "America/New_York", timeZoneName: "short" }));
  console.log(date.toLocaleDateString("en-US", { weekday: "long", year: "numeric", month: "long", day: "numeric" }));
  console.log(total.toLocaleString("de-DE", { style: "currency", currency: "EUR" }), total.toLocaleString("en-IN"));
}
console.log([1, 2.5].map(usd.format).join(), (2n ** 70n).toLocaleString(), [1234.5, null, new Date(0)].toLocaleString());
console.log(new Float64Array([1e4, 0.12345]).toLocaleString("en-US", { maximumFractionDigits: 1 }));
console.log(["file10", "File2", "file1", "_a", "file02"].sort(new Intl.Collator(undefined, { numeric: true }).compare).join());
console.log("a".localeCompare("Á", undefined, { sensitivity: "base" }), "a".localeCompare("B"), "10".localeCompare(9));
console.log(new Intl.ListFormat("en").format(sales.map((s) => s.name)));
console.log(new Intl.RelativeTimeFormat("en", { numeric: "auto" }).format(-1, "day"));
console.log([1, 2, 3, 11, 22].map((n) => new Intl.PluralRules("en", { type: "ordinal" }).select(n)).join());
console.log(Intl.DateTimeFormat().resolvedOptions().timeZone, String(usd), usd instanceof Intl.NumberFormat);
console.log(new Date(NaN).toLocaleDateString());
for (const wrong of [
  () => (1).toLocaleString("en_US"),
  () => (1).toLocaleString("en-US", null),
  () => (1).toLocaleString("en-US", { style: "currency" }),
  () => (1).toLocaleString("en-US", { minimumFractionDigits: 3, maximumFractionDigits: 1 }),
  () => new Date(0).toLocaleString("en-US", { timeZone: "Mars/Base" }),
  () => new Date(0).toLocaleString("en-US", { dateStyle: "long", hour: "numeric" }),
  () => new Intl.DateTimeFormat().format("2024-01-01"),
  () => Intl.PluralRules(),
]) {
  try {
    console.log(wrong());
  } catch (e) {
    console.log(e.name);
  }
}
