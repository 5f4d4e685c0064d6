const attempt = (run) => {
  try {
    console.log(run());
  } catch (e) {
    console.log(e.name, e.code);
  }
};
const target = new EventTarget();
const log = (e) => console.log(e.type, e.detail, e.target === target, e.eventPhase);
const controller = new AbortController();
target.addEventListener("a", log);
target.addEventListener("a", log);
target.addEventListener("a", { handleEvent: (e) => e.preventDefault() }, { once: true });
target.addEventListener("a", () => console.log("until aborted"), { signal: controller.signal });
console.log(target.dispatchEvent(new CustomEvent("a", { detail: { n: 1 }, cancelable: true })), controller, target);
const any = AbortSignal.any([controller.signal, new AbortController().signal]);
any.onabort = (e) => console.log("any", e.type, any.reason.name);
controller.signal.addEventListener("abort", (e) => console.log("first", e.isTrusted));
controller.abort();
controller.abort("again");
console.log(target.dispatchEvent(new Event("a", { cancelable: true })), controller.signal, controller.signal.reason.message);
target.removeEventListener("a", log);
target.addEventListener("a", (e) => e.stopImmediatePropagation());
target.addEventListener("a", log);
target.dispatchEvent(new Event("a"));
console.log(AbortSignal.abort(null).aborted, AbortSignal.any([AbortSignal.abort("why")]).reason);
for (const run of [() => any.throwIfAborted(), () => new AbortSignal(), () => new Event(), () => target.dispatchEvent({}), () => AbortSignal.timeout(-1)]) attempt(run);
AbortSignal.timeout(1e6).onabort = () => console.log("never");
const signal = AbortSignal.timeout(1);
await new Promise((resolve) => setTimeout(resolve, 30));
console.log(signal.reason.name, signal.reason.code, signal.reason instanceof DOMException, signal.reason instanceof Error);
