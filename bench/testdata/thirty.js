/*interface Order { id: number; customer: string; total: number; paid: boolean }*/
const orders/*: Order[]*/ = [
  { id: 1, customer: "Ana", total: 120.5, paid: true },
  { id: 2, customer: "Bo", total: 80, paid: false },
  { id: 3, customer: "Ana", total: 45.25, paid: true },
  { id: 4, customer: "Cy", total: 310, paid: true },
  { id: 5, customer: "Bo", total: 12, paid: true },
];

function groupBy/*<T>*/(items/*: T[]*/, keyOf/*: (item: T) => string*/) {
  const groups = new Map/*<string, T[]>*/();
  for (const item of items) {
    const key = keyOf(item);
    groups.set(key, [...(groups.get(key) ?? []), item]);
  }
  return groups;
}

const paid = orders.filter((order) => order.paid);
const totals = [...groupBy(paid, (order) => order.customer)].map(([customer, list]) => ({
  customer,
  total: list.reduce((sum, order) => sum + order.total, 0),
}));
totals.sort((a, b) => b.total - a.total);

let overall/*: number*/ = 0;
for (const { total } of totals) overall += total;
console.log(`top customer: ${totals[0].customer}`);
console.log("overall:", overall.toFixed(2));
totals.length;
