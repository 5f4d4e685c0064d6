import type { Isolation } from "@plimsoll-sandbox/sdk";
import { type ChatSandbox, chatSandbox } from "@plimsoll-sandbox/sdk/trigger";
import { access } from "./account.js";
import { floor } from "./floor.js";
import { verifiedUser } from "./identity.js";
import { toolsFor } from "./tools.js";

const byFloor: Partial<Record<Isolation, ChatSandbox>> = {};

/**
 * Returns the agent's sandbox. It is made on first use, because the floor depends on an environment that only a running
 * task knows.
 */
export function sandbox(): ChatSandbox {
  const minimumIsolation = floor();
  byFloor[minimumIsolation] ??= chatSandbox({
    user: verifiedUser,
    ...access,
    tools: toolsFor,
    minimumIsolation,
    // A regenerated or edited answer starts from the variables and files that the first one did.
    rewind: true,
    // Python has the packages for analysis. The wasm provider has only JavaScript.
    defaultLanguage: ["python", "javascript"],
  });
  return byFloor[minimumIsolation];
}
