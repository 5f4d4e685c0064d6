// Converts a trial's request and result between plain objects and the wire's messages.

import { create } from "@bufbuild/protobuf";
import { endings, languages, nameOf } from "./enums.js";
import * as pb from "./gen/plimsoll/v1/run_pb.js";
import type { Simulator, TrialOptions, TrialResult } from "./types.js";
import { oneOf, positiveInteger, refuseUnless, wellFormed } from "./validate.js";

export function fromTrial({
  simulator,
  controller,
  language = "javascript",
  scenarios,
  answerTimeoutMs,
}: TrialOptions) {
  refuseUnless(Array.isArray(scenarios), "scenarios must be an array");
  return {
    simulator: wellFormed("simulator", simulator),
    controller: { language: oneOf("language", languages, language), source: wellFormed("controller", controller) },
    scenarios: Array.from(scenarios, fromScenario),
    answerTimeoutMs: positiveInteger("answerTimeoutMs", answerTimeoutMs),
  };
}

function fromScenario(scenario: TrialOptions["scenarios"][number]) {
  // A Map or an array would otherwise pass as a scenario with no parameters, or with the wrong ones.
  const isPlainObject = scenario && typeof scenario === "object" && !(Symbol.iterator in scenario);
  refuseUnless(isPlainObject, "a scenario must be an object");
  for (const [name, value] of Object.entries(scenario)) {
    refuseUnless(/^[a-z]\w*$/i.test(name), `${JSON.stringify(name)} cannot be the name of a parameter`);
    refuseUnless(Number.isFinite(value), `the parameter ${name} must be a finite number`);
  }
  return { parameters: { ...scenario } };
}

export function toSimulator(simulator: pb.Simulator): Simulator {
  const { name, sha256, parameters, state, observation, action, tickUs } = simulator;
  return { name, sha256, parameters, state, observation, action, tickMs: Number(tickUs) / 1000 };
}

export function toTrialResult({ simulator, episodes }: pb.TrialResult): TrialResult {
  return {
    simulator: toSimulator(create(pb.SimulatorSchema, simulator)),
    episodes: episodes.map(({ ending, ticks, score, fingerprint, problem }) => ({
      // An ending that is too new to know is not a success.
      ending: nameOf(endings, ending) ?? "faulted",
      ticks,
      score,
      fingerprint,
      ...(problem && { problem }),
    })),
  };
}
