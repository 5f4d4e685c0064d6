import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { useRig } from "../support/rig.js";
import { adapters, cannotRun } from "./drivers.js";

const rig = useRig();
const schema = z.object({ n: z.number() });
type Run = (input: { n: number }, callId: unknown) => unknown;

/** Each gives the options for a tool `t` of its framework, which needs approval as that framework says so. */
const optionsOf: Record<keyof typeof adapters, (run: Run, guarded: boolean) => Promise<object>> = {
  async ai(run, needsApproval) {
    const { tool } = await import("ai");
    return {
      tools: { t: tool({ inputSchema: schema, needsApproval, execute: (input, call) => run(input, call.toolCallId) }) },
    };
  },
  async mastra(run, guarded) {
    const { createTool } = await import("@mastra/core/tools");
    const t = createTool({
      id: "t",
      description: "",
      inputSchema: schema,
      requireApproval: ({ n }) => guarded && n > 0,
      execute: async (input, { agent }) => run(input, agent?.toolCallId),
    });
    return { tools: { t } };
  },
  async langchain(run, guarded) {
    const { tool } = await import("@langchain/core/tools");
    const t = tool((input, { toolCall }) => run(input, toolCall?.id), { name: "t", schema });
    return { tools: [t], requireApproval: guarded ? ["t"] : [] };
  },
  async "openai-agents"(run, needsApproval) {
    const { tool } = await import("@openai/agents");
    const execute = (input: { n: number }, _: unknown, details?: { toolCall?: { callId: string } }) =>
      run(input, details?.toolCall?.callId);
    return { tools: [tool({ name: "t", description: "", parameters: schema, needsApproval, execute })] };
  },
};

for (const [name, driver] of Object.entries(adapters)) {
  describe.skipIf(cannotRun(name))(name, () => {
    async function call(
      run: Run,
      input: string,
      { guarded = false, ...more }: { guarded?: boolean; approve?: () => boolean } = {},
    ) {
      const options = await optionsOf[name as keyof typeof adapters](run, guarded);
      const turn = await driver({ client: rig.client, minimumIsolation: "process", ...options, ...more });
      const code = `await tools.t(${input}).then(({ twice }) => "got " + twice, (error) => error.code + " " + error.message)`;
      return JSON.stringify(await turn(crypto.randomUUID(), code));
    }
    const twice = () => vi.fn<Run>(({ n }) => ({ twice: 2 * n }));

    test("code calls the framework's own tool, under a stable ID", async () => {
      const run = twice();
      expect(await call(run, "{ n: 4 }")).toContain("got 8");
      expect(run).toHaveBeenCalledExactlyOnceWith({ n: 4 }, expect.stringMatching(/^[\da-f]{16}-1-1$/));
    });

    test("bad input does not reach the tool, and its error does not reach the model", async () => {
      const run = vi.fn(() => Promise.reject(new Error("postgres://secret")));
      expect([await call(run, "{ n: 'four' }"), run.mock.calls]).toEqual([expect.stringContaining("schema: #/n"), []]);
      expect(await call(run, "{ n: 4 }")).toContain("'tool tools.t: the tool failed'");
    });

    test("a tool that needs approval never runs unasked", async () => {
      const run = twice();
      expect(await call(run, "{ n: 4 }", { guarded: true })).toMatch(/(?=.*'denied ).*cannot ask for/);
      expect(await call(run, "{ n: 4 }", { guarded: true, approve: () => false })).toContain("'denied ");
      expect(run).not.toHaveBeenCalled();
      expect(await call(run, "{ n: 4 }", { guarded: true, approve: () => true })).toContain("got 8");
    });
  });
}
