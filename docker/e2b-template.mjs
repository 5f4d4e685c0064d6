// Builds the E2B template from the sandbox image, which must first be pushed to a registry that E2B can read.
// Usage, with the package e2b installed and E2B_API_KEY set: node e2b-template.mjs IMAGE [NAME]
import { Template } from "e2b";

const [image, name = "plimsoll"] = process.argv.slice(2);
if (!image) throw new Error("usage: node e2b-template.mjs IMAGE [NAME]");

// The machine has room beyond a box's default 1 GiB, so that the supervisor meets the limit before the kernel does.
const size = { cpuCount: 1, memoryMB: 1536 };
const built = await Template.build(Template().fromImage(image), name, {
  ...size,
  onBuildLogs: (line) => console.error(String(line)),
});
console.log(`SANDBOX_E2B_TEMPLATE=${built.templateId}`);
