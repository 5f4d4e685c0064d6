// Builds the E2B template from the sandbox image, which must first be pushed to a registry that E2B can read.
// Usage, with the package e2b installed and E2B_API_KEY set: node e2b-template.mjs IMAGE [NAME]
// For a private registry, set REGISTRY_USERNAME and REGISTRY_PASSWORD too.
import { Template } from "e2b";

const [image, name = "plimsoll"] = process.argv.slice(2);
if (!image) throw new Error("usage: node e2b-template.mjs IMAGE [NAME]");

const username = process.env.REGISTRY_USERNAME ?? "";
const password = process.env.REGISTRY_PASSWORD ?? "";
const credentials = username || password ? { username, password } : undefined;

const built = await Template.build(Template().fromImage(image, credentials), name, {
  cpuCount: 1,
  // The machine has room beyond a box's default 1 GiB, so that the supervisor meets the limit before the kernel does.
  memoryMB: 1536,
  // E2B caches an image by its name, and would not see that a new one was pushed.
  skipCache: true,
  onBuildLogs: (line) => console.error(String(line)),
});
// A build's ID serves as a tag that no later build can move.
console.log(`SANDBOX_E2B_TEMPLATE=${built.templateId}:${built.buildId}`);
