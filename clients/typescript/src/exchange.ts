/** One call with its tries: what is sent, when it is safe to send again, and what comes of it. There is no I/O here. */

import * as errors from "./generated/errors.js";
import {
  AttestmemError,
  Denied,
  IntegrityError,
  InvalidInput,
  ServiceUnavailable,
} from "./generated/errors.js";
import { OPERATIONS, OUTCOMES, UNAVAILABLE } from "./generated/operations.js";
import type { Unavailable } from "./generated/types.js";
import { type Fields, isFields, type Operation } from "./operation.js";

export interface Answer {
  status: number;
  retryAfter: string | null;
  text: string;
}

export interface NoAnswer {
  /** A code, since an error's own message may hold a URL. */
  cause: string;
  timedOut: boolean;
  mayHaveRun: boolean;
}

const [FIRST_PAUSE_MS, LONGEST_BACKOFF_MS, LONGEST_PAUSE_MS] = [100, 5_000, 30_000];
const PASSING = [408, 429, 502, 503, 504];
const PROBLEM = "urn:attestmem:problem:";
const NOT_STARTED = [`${PROBLEM}rate-limited`, `${PROBLEM}overloaded`];
// The store does not show a key with this prefix as the record's own.
const RETRY_KEY = "attestmem-retry:";

const newId = () => crypto.randomUUID().replaceAll("-", "");

function withKey(write: unknown): unknown {
  const unmarked = isFields(write) && write.idempotency_key == null && write.ref == null;
  return unmarked ? { ...write, idempotency_key: RETRY_KEY + newId() } : write;
}

/** Left to itself, `JSON.stringify` turns NaN and an invalid date into null, and a Map or a Set into {}. */
function faithfully(this: Fields, name: string, value: unknown): unknown {
  const lost =
    (typeof value === "number" && !Number.isFinite(value)) ||
    (value === null && this[name] instanceof Date) ||
    ["function", "symbol"].includes(typeof value) ||
    (isFields(value) && Object.prototype.toString.call(value) !== "[object Object]");
  if (lost) throw new TypeError();
  return value;
}

function encoded({ keyed }: Operation, given: Fields): string {
  const rows = keyed === "rows" && Array.isArray(given.rows) ? { rows: given.rows.map(withKey) } : {};
  try {
    return JSON.stringify(keyed === "call" ? withKey(given) : { ...given, ...rows }, faithfully);
  } catch {
    throw new InvalidInput("an argument holds something that JSON cannot");
  }
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function waitAsked(header: string | null): number {
  const said = header?.trim() ?? "0";
  return Math.max(/^\d+$/.test(said) ? Number(said) * 1000 : Date.parse(said) - Date.now() || 0, 0);
}

function errorFrom(problem: Fields): AttestmemError {
  const kind = new Map(Object.entries(errors)).get(String(problem.error)) ?? AttestmemError;
  const error = new kind(String(problem.detail));
  if (error instanceof IntegrityError && typeof problem.position === "number")
    error.position = problem.position;
  return error;
}

/** Send `body` and tell `nextPause` what happens, until it gives null. Then take `result`. */
export class Exchange {
  readonly body: string;
  readonly #operation: Operation;
  readonly #repeatable: boolean;
  readonly #isRecall: boolean;
  readonly #retries: number;
  #tries = 0;
  #timeouts = 0;
  #mayHaveRun = false;
  #value: unknown;
  #error: AttestmemError | undefined;

  constructor(operation: Operation, given: Fields, retries: number) {
    this.body = encoded(operation, given);
    this.#operation = operation;
    this.#repeatable = operation.repeatable || operation.keyed !== undefined;
    this.#isRecall = operation === OPERATIONS.recall;
    this.#retries = retries;
  }

  /** The milliseconds to wait before the next try, or null if there is to be none. */
  nextPause(outcome: Answer | NoAnswer): number | null {
    this.#tries += 1;
    this.#error = undefined;
    const passing = "status" in outcome ? this.#read(outcome) : this.#missed(outcome);
    const asked = "status" in outcome ? waitAsked(outcome.retryAfter) : 0;
    const safe = this.#repeatable || !this.#mayHaveRun;
    if (!passing || !safe || this.#tries > this.#retries || asked > LONGEST_PAUSE_MS) return null;
    const backoff = Math.min(FIRST_PAUSE_MS * 2 ** (this.#tries - 1), LONGEST_BACKOFF_MS);
    return asked + backoff * (0.5 + Math.random() / 2);
  }

  /** A server that hangs is given one more try, as each costs the caller a whole timeout. */
  #missed({ cause, timedOut, mayHaveRun }: NoAnswer): boolean {
    this.#timeouts += Number(timedOut);
    this.#mayHaveRun ||= mayHaveRun;
    this.#error = new ServiceUnavailable(`the server did not answer (${cause})`);
    return this.#timeouts < 2;
  }

  /** Takes in a reply. True if it tells of a fault that may pass. */
  #read({ status, text }: Answer): boolean {
    const body = parsed(text);
    if (status !== 200 && isFields(body) && String(body.type).startsWith(PROBLEM)) {
      this.#error =
        body.type === `${PROBLEM}no-such-path`
          ? new InvalidInput(`the server has no ${this.#operation.path}: check its URL and its version`)
          : errorFrom(body);
      return NOT_STARTED.includes(String(body.type)) || (status === 503 && this.#repeatable);
    }
    if ((status === 200 || (status === 503 && this.#isRecall)) && this.#isResult(body)) {
      this.#value = body;
      return false;
    }
    const kind = [401, 403].includes(status) ? Denied : status === 413 ? InvalidInput : ServiceUnavailable;
    this.#error = new kind(`the reply (status ${status}) is not one of an attestmem server`);
    this.#mayHaveRun ||= kind === ServiceUnavailable && status !== 429;
    return PASSING.includes(status);
  }

  #isResult(body: unknown): boolean {
    if (this.#isRecall) return isFields(body) && "receipt" in body && OUTCOMES.includes(body.outcome);
    const type = body === null ? "null" : Array.isArray(body) ? "array" : typeof body;
    return this.#operation.gives.some(
      (mark) =>
        mark === type || (mark === "any" && body !== undefined) || (isFields(body) && mark.slice(1) in body),
    );
  }

  result(): unknown {
    const error = this.#error;
    if (error === undefined) return this.#value;
    if (error instanceof ServiceUnavailable) {
      if (this.#isRecall)
        return { ...UNAVAILABLE, leads: [], confidence: 0, receipt: newId() } satisfies Unavailable;
      if (this.#mayHaveRun)
        throw new ServiceUnavailable(`${error.message}. The call may or may not have taken effect`);
    }
    throw error;
  }
}
