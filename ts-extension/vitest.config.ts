import { defineConfig } from "vitest/config";

export default defineConfig({
  // Deadlines only catch a hang. No test measures speed.
  test: { include: ["test/**/*.test.ts"], testTimeout: 60_000, hookTimeout: 60_000 },
});
