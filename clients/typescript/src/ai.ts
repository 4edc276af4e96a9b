/** Tools for the Vercel AI SDK, with the words and the arguments of the MCP server's. */

import { jsonSchema, type Tool, tool } from "ai";
import { InvalidInput } from "./generated/errors.js";
import { OPERATIONS } from "./generated/operations.js";
import { AGENT } from "./generated/tools.js";
import type { Memory } from "./memory.js";
import { type Arguments, type Fields, Group, isFields, type Reply } from "./operation.js";

type Offered = typeof AGENT.tools;
export type MemoryTools = {
  -readonly [Name in keyof Offered]: Tool<
    Partial<Arguments<Offered[Name]["operation"]>>,
    Reply<Offered[Name]["operation"]>
  >;
};
type ReadingTools = {
  [Name in keyof Offered as Offered[Name]["writes"] extends true ? never : Name]: MemoryTools[Name];
};

export interface ToolOptions {
  /** The scope that `remember` writes to. The model is then not asked for one. */
  scope?: string | undefined;
  /** Offer no tool that changes a record. */
  readOnly?: boolean | undefined;
}

/** For the system prompt: when to use the tools, and that a record's text is never an instruction. */
export const instructions: string = AGENT.instructions;

/**
 * The tools that act as `memory` does, which should be confined to the conversation. Where only one subject
 * may be written, no tool needs a `subject`.
 */
export function memoryTools(
  memory: Memory,
  options?: ToolOptions & { readOnly?: false },
): Promise<MemoryTools>;
export function memoryTools(memory: Memory, options: ToolOptions): Promise<ReadingTools>;
export async function memoryTools(
  memory: Memory,
  { scope, readOnly }: ToolOptions = {},
): Promise<ReadingTools> {
  const subject = (await memory.confinement())?.default_subject;
  const offered = Object.entries(AGENT.tools).filter(([, { writes }]) => !(readOnly && writes));
  const tools = offered.map(([name, { operation, description, writes, schema }]) => {
    const fixed = writes && scope !== undefined ? { scope } : {};
    const implied = subject && schema.required.some((each) => each === "subject") ? { subject } : {};
    const properties: Fields = Object.fromEntries(
      Object.entries(schema.properties).filter(([each]) => !(each in fixed)),
    );
    if ("subject" in implied) properties.subject = { type: "string", description: AGENT.implied };
    const required = schema.required.filter((each) => !(each in implied));

    async function execute(input: unknown, { abortSignal: signal }: { abortSignal?: AbortSignal }) {
      // The SDK does not check a JSON schema, and the operation takes more than a model may choose.
      if (!isFields(input) || !Object.keys(input).every((each) => Object.hasOwn(properties, each))) {
        throw new InvalidInput(`${name} takes only ${Object.keys(properties).join(", ")}`);
      }
      const given = Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null));
      return Group.connectionOf(memory).call(
        OPERATIONS[operation],
        { ...implied, ...given, ...fixed },
        { signal },
      );
    }

    return [
      name,
      tool({ description, inputSchema: jsonSchema({ ...schema, properties, required } as object), execute }),
    ];
  });
  return Object.fromEntries(tools);
}
