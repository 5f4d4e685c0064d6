import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const log = [];
await new Promise((done) => {
  setTimeout(() => {
    setTimeout(() => log.push("timeout"));
    setImmediate(() => log.push("immediate"));
    queueMicrotask(() => log.push("microtask"));
    setTimeout((a, b) => log.push(a + b), 40, "with ", "arguments");
    clearTimeout(+setTimeout(() => log.push("never"), 1));
    setTimeout(done, 200);
  });
});
console.log(log);

const finished = [];
await Promise.all([300, 100, 200].map((ms) => sleep(ms, ms).then((value) => finished.push(value))));
console.log(finished, await promisify(setTimeout)(1, "promisified"));

let ticks = 0;
await new Promise((done) => {
  const interval = setInterval(() => ++ticks === 3 && done(clearInterval(interval)), 2);
});
const start = performance.now();
await sleep(30);
console.log(ticks, performance.now() - start >= 28, typeof process.hrtime.bigint(), process.hrtime().length);

const controller = new AbortController();
setTimeout(() => controller.abort(), 1);
console.log(await sleep(60_000, 0, { signal: controller.signal }).catch((e) => e.name));
console.log(await Promise.race([sleep(1, "fast"), sleep(60_000, "slow", { ref: false })]));

const debounce = (fn, ms) => {
  let timer;
  return (...args) => {
    clearTimeout(timer);
    timer = setTimeout(() => fn(...args), ms);
  };
};
["a", "b", "c"].forEach(debounce((letter) => console.log("debounced", letter), 5));
process.stdout.write("no newline, ");
