/** What the generated calls are made of. */

import type { Connection } from "./connection.js";
import { InvalidInput } from "./generated/errors.js";
import type { OPERATIONS } from "./generated/operations.js";
import type { operations } from "./generated/schema.js";

export type OperationId = keyof typeof OPERATIONS;
type Json<Message> = Message extends { content: { "application/json": infer Body } } ? Body : never;
/** The arguments of an operation, by their names. */
export type Arguments<Id extends OperationId> = Json<operations[Id]["requestBody"]>;
/** What an operation gives. */
export type Reply<Id extends OperationId> = Json<operations[Id]["responses"][200]>;

export type Fields = { [name: string]: unknown };

export interface Operation {
  readonly path: string;
  readonly pace: "read" | "write" | "long";
  readonly repeatable: boolean;
  /** Whether the call, or each of its rows, takes an idempotency key. */
  readonly keyed?: "call" | "rows";
  /** For each shape of its result, the JSON type, "any", or a dot and a field that it has. */
  readonly gives: readonly string[];
}

export interface CallOptions {
  /** Ends the call, which then rejects with the signal's reason. A write may still take effect. */
  signal?: AbortSignal | undefined;
}

export class Group {
  constructor(protected readonly connection: Connection) {}

  /** For this package's own tools, which call operations by name. */
  static connectionOf(group: Group): Connection {
    return group.connection;
  }
}

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Spreading anything else would send its characters or items as arguments, or none at all. */
export function named(options: unknown): Fields {
  if (options === undefined || isFields(options)) return options ?? {};
  throw new InvalidInput("the options must be an object of named arguments");
}
