const orders = [
  { id: 1, customer: "Ana", total: 120.5, date: "2024-01-15", items: ["rope", "chart"] },
  { id: 2, customer: "Bo", total: 80, date: "2024-02-01", items: [] },
  { id: 3, customer: "Ana", total: 45.25, date: "2024-02-20", items: ["shackle"] },
]
const byCustomer = orders.reduce((groups, o) => ((groups[o.customer] ??= []).push(o), groups), {})
console.log(byCustomer)
console.table(Object.entries(byCustomer).map(([name, list]) => ({ name, total: sum(list.map((o) => o.total)) })))

function sum(numbers) { return numbers.reduce((a, b) => a + b, 0) }
const mean = sum(orders.map((o) => o.total)) / orders.length
const deviation = Math.sqrt(sum(orders.map(({ total }) => (total - mean) ** 2)) / orders.length)
console.log(`mean ${mean.toFixed(2).padStart(8)}, sd ${deviation.toPrecision(4)}`, 0.1 + 0.2, 1e21, -0, 2n ** 70n)
console.log(orders.map((o) => new Date(o.date).getUTCDay()), new Date(Date.UTC(2024, 1, 29)), Date.parse("March 7, 2021 10:00 GMT"))
console.log(orders.toSorted((a, b) => a.total - b.total).flatMap((o) => o.items), orders.findLast((o) => o.total > 50)?.id)
console.log([..."a=1; b=22".matchAll(/(?<key>\w)=(?<value>\d+)/g)].map((m) => ({ ...m.groups })), "Ünï".normalize("NFD").length)

let fib = (n) => (n < 2 ? n : fib(n - 1) + fib(n - 2))
function memoize(fn) {
  const cache = new Map()
  return (n) => cache.get(n) ?? cache.set(n, fn(n)).get(n)
}
fib = memoize(fib)
console.log(fib(80), fib.name, sum.name, sum.toString())

class ValidationError extends Error {
  static #count = 0
  constructor(field) {
    super(`${field} is required`)
    this.name = "ValidationError"
    this.number = ++ValidationError.#count
  }
}
for (var field of ["a", "b"]) {
  try {
    throw new ValidationError(field)
  } catch (e) {
    console.log(`${e}`, e.number, e.stack.split("\n").length > 1)
  }
}
outer: for (let i = 0; i < 3; i++) for (let j = 0; ; j++) if (j > i) continue outer; else if (i === 2) break outer
async function* pages() {
  for (let page = 1; page <= 2; page++) yield await Promise.resolve([page, page * 2])
}
for await (const page of pages()) console.log(page, field)
console.log(await Promise.allSettled([1, Promise.reject("no")]), JSON.stringify({ d: new Date(0), n: NaN, u: undefined }, null, 2))
