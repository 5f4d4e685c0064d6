const EventEmitter = require("node:events");
const { once, on } = EventEmitter;
class Job extends EventEmitter.EventEmitter {}
const job = new Job();
const note = (name) => function (...args) { console.log(name, args, this === job); };
const a = note("a");
job.on("x", a).once("x", note("once")).prependListener("x", note("first")).on("x", a);
console.log(job.listenerCount("x"), job.listenerCount("x", a), job.emit("x", 1, 2), job.emit("y"), job.eventNames());
job.off("x", a).emit("x");
job.on("removeListener", (name) => console.log("removed", name)).on("newListener", (name) => console.log("new", name));
job.once("z", a);
console.log(job.listeners("z")[0] === a, job.rawListeners("z")[0].listener === a, job.setMaxListeners(3).getMaxListeners());
console.log(job.removeAllListeners().eventNames());
job.on("x", () => job.on("x", note("late"))).emit("x");
for (const act of [() => job.emit("error", new RangeError("r")), () => job.emit("error", "text"), () => job.on("x", 1), () => job.setMaxListeners(-1)])
  try { act(); } catch (e) { console.log(e.name, e.code); }
setTimeout(() => job.emit("done", 1, 2));
console.log(await once(job, "done"), job.listenerCount("error"));
setTimeout(() => job.emit("error", new Error("late")));
console.log(await once(job, "done").catch((e) => e.message));
console.log(await once(job, "done", { signal: AbortSignal.abort() }).catch((e) => [e.name, e.code]));
setTimeout(() => [1, 2, 3].forEach((n) => job.emit("n", n)));
for await (const [n] of on(job, "n")) if (console.log(n) || n === 2) break;
console.log(job.listenerCount("n"));
function Old() { EventEmitter.call(this); }
require("node:util").inherits(Old, EventEmitter);
const old = new Old().on("e", (v) => console.log(v));
console.log(old.emit("e", "old style"));
