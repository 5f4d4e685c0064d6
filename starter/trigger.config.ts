import { defineConfig } from "@trigger.dev/sdk";

// Keep @plimsoll-sandbox/sdk out of `build.external`. It is on no registry, so it has to travel in the bundle.
export default defineConfig({
  project: "proj_replace_me",
  dirs: ["./src/trigger"],
  maxDuration: 3600,
});
