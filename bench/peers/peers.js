// Times other JavaScript sandboxes, for comparison. `node peers.js PEER COUNT SOURCE` prints the median
// milliseconds that a fresh VM takes to run SOURCE.

import { readFile } from "node:fs/promises";

/** @type {Record<string, () => Promise<(source: string) => unknown>>} */
const peers = {
  async "quickjs-wasi"() {
    const { QuickJS } = await import("quickjs-wasi");
    const engine = await readFile(new URL(import.meta.resolve("quickjs-wasi/quickjs.wasm")));
    const wasm = await WebAssembly.compile(engine);
    return async (source) => {
      const vm = await QuickJS.create({ wasm });
      vm.evalCode(source).dispose();
      vm.dispose();
    };
  },
  async "quickjs-emscripten"() {
    const { getQuickJS } = await import("quickjs-emscripten");
    const quickjs = await getQuickJS();
    return (source) => quickjs.evalCode(source);
  },
};

const [peer, count, source] = process.argv.slice(2);
const run = await peers[peer]();
const times = [];
for (let i = 0; i < Number(count); i++) {
  const start = performance.now();
  await run(source);
  times.push(performance.now() - start);
}
times.sort((a, b) => a - b);
console.log(times[times.length >> 1]);
