// Drives executeCode through the AI SDK against a real daemon. Only the model is scripted.

import { NotDispatchedError, Plimsoll, verifyChain } from "@plimsoll-sandbox/sdk";
import { executeCode } from "@plimsoll-sandbox/sdk/ai";
import { generateText } from "ai";
import { startDaemon } from "./daemon.js";
import { scriptedModel } from "./model.js";

/**
 * Has the model call the tool, and prints the call and what came back.
 * @param {string} title
 * @param {ReturnType<typeof executeCode>} tool
 * @param {string} code
 */
async function turn(title, tool, code) {
  console.log(`\n${title}\n  code     ${code}`);
  const step = await generateText({ model: scriptedModel([{ code }]), tools: { executeCode: tool }, prompt: title });
  const output = step.staticToolResults[0]?.output;
  const error = step.content.find((part) => part.type === "tool-error")?.error;
  if (output) {
    console.log(`  result   ${output.outcome}: ${output.error ?? output.value}`);
    console.log(
      `  state    fresh ${output.freshInterpreter}, variables kept ${output.stateKept}, files kept ${output.filesPersist}`,
    );
    console.log(`  receipt  ${output.recordSha256} at tier ${output.isolation}`);
  } else {
    console.log(`  error    ${error instanceof Error ? error.message : error}`);
  }
  return { output, error };
}

/**
 * @param {boolean} holds
 * @param {string} claim
 */
function check(holds, claim) {
  console.log(`  ${holds ? "ok      " : "FAILED  "} ${claim}`);
  if (!holds) process.exitCode = 1;
}

const daemon = await startDaemon();
try {
  const client = new Plimsoll({ url: daemon.url, token: daemon.token });
  const { provider, isolation } = await client.describe();
  console.log(`Started plimsolld: provider ${provider}, tier ${isolation}.`);

  const key = ["demo-user", "demo-chat"];
  const tool = executeCode({ client, key, minimumIsolation: "process" });

  const first = await turn("1. A cell makes a variable", tool, "const orders = [120, 80, 45]; orders.length");
  check(first.output?.value === "3" && first.output.freshInterpreter, "it ran in a fresh interpreter");

  const second = await turn("2. The next cell reads it", tool, "orders.reduce((sum, each) => sum + each)");
  check(second.output?.value === "245" && !second.output.freshInterpreter, "the variable was kept");

  const strict = executeCode({ client, key, minimumIsolation: "vm" });
  const { error } = await turn("3. A tool with a vm floor calls the same session", strict, "orders.push(1000)");
  check(error instanceof NotDispatchedError && error.reason === "isolation", "it was refused for its floor");

  const last = await turn("4. A later cell looks for its effect", tool, "orders.length");
  check(last.output?.value === "3", "the refused code never ran");

  console.log("\n5. Another client fetches the session's chain");
  const session = await new Plimsoll({ url: daemon.url, token: daemon.token }).openSession({ key });
  const records = await session.records();
  await verifyChain({ sessionId: session.id, records });
  for (const { sequence, recordSha256 } of records) console.log(`  record ${sequence} ${recordSha256}`);
  check(
    records.map((record) => record.recordSha256).join() ===
      [first, second, last].map(({ output }) => output?.recordSha256).join(),
    "the chain verifies, and holds those three receipts and no other",
  );
} finally {
  await daemon.stop();
}
