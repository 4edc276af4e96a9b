import type { Reply } from "./operation.js";

export type { ConnectOptions } from "./connection.js";
export * from "./generated/errors.js";
export type * from "./generated/types.js";
export { Memory, type Stated } from "./memory.js";
export type { Arguments, CallOptions, Reply } from "./operation.js";
export { verifyCertificate, verifyWebhook } from "./verify.js";

/** What a recall gives. Only `found` has `evidence`, so it cannot be read before `outcome` is. */
export type Result = Reply<"recall">;

/** In a grant, every subject or every scope. */
export const ALL = Object.freeze({ all: true } as const);

/** For the `default` of a `switch` on `outcome`. It does not compile while an outcome has no case. */
export function unhandled(result: never): never {
  throw new TypeError(`the outcome ${(result as Result).outcome} is not handled`);
}
