// Ties the code tool to a Trigger.dev chat: whose chat it is, and which session it has.

import { taskContext } from "@trigger.dev/core/v3";
import type { ModelMessage, ToolSet, UIMessage } from "ai";
import type { AccessOptions, ForUser } from "../access.js";
import { type ApprovalOptions, approvalOf, type ExecuteCodeTool } from "../ai-tool.js";
import type { CodeTools } from "../code-mode/ai-resume.js";
import { aiCatalogue, usersAiCatalogue } from "../code-mode/ai-tools.js";
import type { CodeModeOptions } from "../code-mode/options.js";
import { NotDispatchedError, PlimsollError, verify, withoutCode } from "../errors.js";
import { hash } from "../record/digest.js";
import { CodeTool } from "../tool/code-tool.js";
import type { Conversation } from "../tool/conversation.js";
import type { ToolOptions } from "../tool/options.js";
import type { Checkpoint, Files, RunResult, Session, SessionInfo, SessionKey } from "../types.js";
import { optionalCheckpoint, refuseUnless, wellFormed } from "../validate.js";
import { announce } from "./announce.js";
import { attachMissing, attachmentsIn, type Placement } from "./attachments.js";
import type { Download } from "./content.js";
import { followerFor, type RewindOption } from "./follower.js";
import { turnLabel } from "./turn-label.js";
import { turnTools } from "./turn-tools.js";

/** The part of a hook's event that names the chat. */
export interface ChatEvent<ClientData = unknown> {
  chatId: string;
  clientData?: ClientData | undefined;
}

export interface ChatSandboxOptions<ClientData = unknown> extends ToolOptions, ApprovalOptions {
  /**
   * Says whose chat this is, from what your server has verified: look up the chat's owner, or check a signature.
   * `clientData` comes from the browser and proves nothing. If it throws or gives no name, nothing runs.
   */
  user: (event: ChatEvent<ClientData>) => string | undefined | Promise<string | undefined>;
  /** Default: the running task's `ctx.project.ref`. */
  project?: string | undefined;
  /** Default: the running task's `ctx.environment.id`. */
  environment?: string | undefined;
  /**
   * Makes the sandbox follow the chat: when a regenerate, an edit or an undo removes calls, the variables and files go
   * back to how they were before those. Call `attachFrom` in `onTurnStart` too, which is where it is done. Default: off.
   */
  rewind?: RewindOption | undefined;
}

/** {@link ChatSandboxOptions} for chats whose grants depend on their user, or act as that user. */
export interface ChatSandboxUserOptions<ClientData = unknown>
  extends Omit<ChatSandboxOptions<ClientData>, "grants">,
    AccessOptions<ChatEvent<ClientData>> {}

/** {@link ChatSandboxUserOptions} for code that calls the application's tools. They too can depend on the user. */
export interface ChatSandboxToolsOptions<ClientData = unknown>
  extends ChatSandboxUserOptions<ClientData>,
    CodeModeOptions<ForUser<ToolSet, ChatEvent<ClientData>>, ChatEvent<ClientData>> {}

/** A {@link ChatSandbox} that was given `tools`, and so always has `resumeCode`. */
export interface ChatSandboxWithTools<ClientData = unknown> extends ChatSandbox<ClientData> {
  tools(event: ChatEvent<ClientData>): Promise<CodeTools>;
}

/** A chat agent's sandbox. No member uses `this`, so each can be passed on by itself. */
export interface ChatSandbox<ClientData = unknown> {
  /**
   * For an agent's `tools`. It asks the daemon to describe itself, and opens no session. If a cell may need the user's
   * approval, there is a second tool, `resumeCode`.
   */
  tools(event: ChatEvent<ClientData>): Promise<{ executeCode: ExecuteCodeTool }>;
  /** For `onTurnStart`, and optional. It wakes the chat's sandbox in the background, and never fails. */
  warm(event: ChatEvent<ClientData>): void;
  /** Puts files of any size into the chat's work directory. The next result tells the model their names. */
  attach(event: ChatEvent<ClientData>, files: Files): Promise<void>;
  /**
   * Attaches the files of the user's messages that the session has not had. No file is replaced: if `rev.csv` exists,
   * the new one is saved as `rev-2.csv`. It reads `data:` URLs. Give `download` to fetch others that you trust.
   *
   * Call it in `onTurnStart`, with that hook's event. It tells the model the path of each file. One that cannot be taken
   * is named to the model, and to the user in a `data-plimsoll-attachment-error` part, and the turn goes on. With the
   * option `rewind`, it first makes the sandbox follow the messages, so give it all of them.
   */
  attachFrom(event: ChatEvent<ClientData>, messages: readonly UIMessage[], download?: Download): Promise<void>;
  /** Fetches the whole, verified result that one of this chat's outputs names. It also works outside a task. */
  fetchResult(event: ChatEvent<ClientData>, output: Checkpoint): Promise<RunResult>;
  /** The chat's session if it has one, to read its files and records or to close it. It also works outside a task. */
  session(event: ChatEvent<ClientData>): Promise<Session | undefined>;
}

/**
 * Gives a Trigger.dev chat agent `executeCode`, with one session for each conversation. Making it sends nothing and
 * reads no setting, so it can stand at the top of a task's module.
 */
export function chatSandbox<ClientData = unknown>(
  options: ChatSandboxToolsOptions<ClientData> & { tools: object },
): ChatSandboxWithTools<ClientData>;
export function chatSandbox<ClientData = unknown>(
  options: ChatSandboxToolsOptions<ClientData>,
): ChatSandbox<ClientData>;
export function chatSandbox<ClientData = unknown>(options: ChatSandboxUserOptions<ClientData>): ChatSandbox<ClientData>;
export function chatSandbox<ClientData = unknown>(options: ChatSandboxOptions<ClientData>): ChatSandbox<ClientData>;
export function chatSandbox<ClientData>(options: ChatSandboxToolsOptions<ClientData>): ChatSandbox<ClientData> {
  const codeTool = new CodeTool(options, ["user", "project", "environment", "needsApproval", "rewind"]);
  const { client, access, requireApproval } = codeTool.settings;
  const { tools } = options;
  const catalogueOf = typeof tools === "function" ? usersCatalogue(tools) : aiCatalogue(tools, requireApproval);
  const needsApproval = approvalOf(options);
  const follower = followerFor<ChatEvent<ClientData>>(options.rewind);
  refuseUnless(typeof options.user === "function", "user must be a function that says whose chat it is");

  async function userOf(event: ChatEvent<ClientData>): Promise<string> {
    refuseUnless(wellFormed("chatId", event?.chatId), "chatId must not be empty");
    let cause: unknown;
    try {
      const user = await options.user(event);
      if (typeof user === "string" && user) return user;
    } catch (error) {
      cause = error; // Its message could hold a secret, and would reach the model and the browser.
    }
    throw new NotDispatchedError("permission", "the application could not verify this chat's user", {
      cause,
      code: "user_not_verified",
    });
  }

  /** Outside a task, these are known only if the options give them. */
  function deployment(): { project: string | undefined; environment: string | undefined } {
    const { project = taskContext.ctx?.project.ref, environment = taskContext.ctx?.environment.id } = options;
    return { project, environment };
  }

  function keyOf({ chatId }: ChatEvent<ClientData>, user: string): SessionKey {
    const { project, environment } = deployment();
    refuseUnless(project && environment, "outside a Trigger.dev task, set the options project and environment");
    return [project, environment, chatId, user];
  }

  async function conversationOf(event: ChatEvent<ClientData>): Promise<Conversation<ChatEvent<ClientData>>> {
    const user = await userOf(event);
    return codeTool.conversation(keyOf(event, user), user);
  }

  function usersCatalogue(toolsOf: (user: string, event: ChatEvent<ClientData>) => ToolSet | Promise<ToolSet>) {
    return async (event: ChatEvent<ClientData>) => {
      const user = await userOf(event);
      let given: ToolSet;
      try {
        given = await toolsOf(user, event);
      } catch (cause) {
        // The message of what was thrown would reach the model, and could hold a secret.
        throw new NotDispatchedError("permission", "the application's tools function failed", { cause });
      }
      return usersAiCatalogue(given, requireApproval);
    };
  }

  /** The grants to tell the model of. If they cannot be had, there are none, and a call of the tool reports why. */
  async function grantsOf(event: ChatEvent<ClientData>): Promise<string[] | undefined> {
    try {
      return access.fixedGrants ?? (await access.grants({ user: await userOf(event), context: event }));
    } catch {
      return [];
    }
  }

  /** If the daemon has not said how much one request can write, the write is tried, and reports the cause. */
  async function fileBytes(): Promise<number> {
    const guide = await codeTool.guideIfAny();
    return guide?.fileBytes ?? Number.POSITIVE_INFINITY;
  }

  /** Lists the user's sessions for a chat. Outside a task, that is in each project and environment that the options allow. */
  async function sessionsOf({ chatId }: ChatEvent<ClientData>, user: string): Promise<SessionInfo[]> {
    const { project, environment } = deployment();
    if (project && environment) return client.sessions({ key: keyOf({ chatId }, user), user });
    const wanted = [project, environment, chatId, user]; // See keyOf.
    const matches = ({ key }: SessionInfo) =>
      Array.isArray(key) && key.length === wanted.length && wanted.every((part, index) => !part || part === key[index]);
    return (await client.sessions({ user })).filter(matches);
  }

  async function attachAll(event: ChatEvent<ClientData>, messages: readonly UIMessage[], download?: Download) {
    const attachments = attachmentsIn(messages);
    if (attachments.length === 0) return;
    const newOnes = attachments.filter(({ isNew }) => isNew);
    let placements: Placement[];
    try {
      const conversation = await conversationOf(event);
      const writing = { fileBytes: await fileBytes(), label: follower && (await turnLabel(messages)) };
      placements = await conversation.withFiles(event, writing, (session, write) =>
        attachMissing(session, attachments, download, write),
      );
    } catch (error) {
      // The turn can go on without the daemon. Nothing is then known of the older attachments.
      if (newOnes.length === 0) return;
      const isStranger = error instanceof NotDispatchedError && error.code === "user_not_verified";
      if (isStranger || !(error instanceof PlimsollError)) throw error;
      placements = newOnes.map((attachment) => ({ attachment, error }));
    }
    announce(placements, (event as { messages?: ModelMessage[] }).messages);
  }

  return {
    async tools(event) {
      const grants = await grantsOf(event);
      const guide = await codeTool.guideIfAny(grants);
      // If the daemon has not said, an approval that is on its way must still find its tool.
      const routesAsk = guide?.approvals ?? Boolean(grants?.length);
      return turnTools({
        event,
        codeTool,
        guide,
        needsApproval,
        asks: tools !== undefined || routesAsk,
        catalogue: () => catalogueOf(event),
        conversation: () => conversationOf(event),
        follower,
      });
    },

    warm(event) {
      conversationOf(event).then(
        (conversation) => conversation.warm(event),
        () => {},
      );
    },

    async attach(event, files) {
      if (Object.keys(files).length === 0) return;
      const conversation = await conversationOf(event);
      await conversation.withFiles(event, { fileBytes: await fileBytes() }, (_, write) => write(files));
    },

    async attachFrom(event, messages, download) {
      const attach = () => attachAll(event, messages, download);
      // This comes first, since a rewind takes back the list of attachments along with their files.
      await follower?.atStart(() => conversationOf(event), event, messages, attach);
      await attach();
    },

    async fetchResult(event, output) {
      const checkpoint = optionalCheckpoint(output);
      refuseUnless(checkpoint, "output must be a result of the tool");
      const user = await userOf(event);
      // The output may come from a browser, so it only picks among the sessions of this user and chat.
      for (const { id, key } of await client.sessions({ user })) {
        const isThisChat = Array.isArray(key) && key[2] === event.chatId; // See keyOf.
        if (!isThisChat || (await hash(id)) !== checkpoint.sessionSha256) continue;
        const session = await client.session(id, { checkpoint });
        const { result } = await session.callAt(checkpoint.sequence);
        await withoutCode(async () =>
          verify(result.record.recordSha256 === checkpoint.recordSha256, "chain", "it is another call"),
        );
        return result;
      }
      throw new NotDispatchedError("request", "this chat has no such session: it may have expired", {
        code: "session_not_found",
      });
    },

    async session(event) {
      const user = await userOf(event);
      const [found, another] = await sessionsOf(event, user);
      refuseUnless(
        !another,
        "this chat has a session in several environments: set the options project and environment",
      );
      return found && client.session(found.id);
    },
  };
}
