import { expect, test } from "vitest";
import { useApiRig } from "../support/api.js";
import { adapters, cannotRun } from "./drivers.js";

const { rig, received } = useApiRig();

for (const [name, driver] of Object.entries(adapters)) {
  test.skipIf(cannotRun(name))(`${name} asks for its user's access at each call`, async () => {
    let tokens = 0;
    const turn = await driver({
      client: rig.client,
      minimumIsolation: "process",
      user: "ann",
      grants: () => ["own"],
      attributes: (user) => ({ tenant: `of-${user}` }),
      credentials: (user) => ({ own: `token-${++tokens}-of-${user}` }),
    });
    await turn("access", "await host.get('/own/{org}')");
    await turn("access", "await host.get('/own/{org}')");
    expect(received).toEqual(["Bearer token-1-of-ann ann /own/of-ann", "Bearer token-2-of-ann ann /own/of-ann"]);
  });
}
