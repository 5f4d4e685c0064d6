// Runs the real agent on a real daemon, with a scripted model and Trigger.dev's offline harness. It checks each thing
// that it shows, and fails if one is not true.

await (process.env.SANDBOX_PROVIDER === "gvisor" ? import("./gvisor.js") : import("./wasm.js"));

export {};
