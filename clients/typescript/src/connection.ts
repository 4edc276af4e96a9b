/** The way to one server, bound to one identity. */

import { type Answer, Exchange, type NoAnswer } from "./exchange.js";
import { InvalidInput } from "./generated/errors.js";
import { type CallOptions, type Fields, isFields, type Operation } from "./operation.js";

export interface ConnectOptions {
  /** A bearer token, as `attestmem token create` prints. */
  token: string;
  /** Milliseconds for each try of a read or a single write, or null for no limit. Default: 30 seconds. */
  timeoutMs?: number | null | undefined;
  /** The same for any other call, such as an erasure. Default: an hour. */
  longTimeoutMs?: number | null | undefined;
  /** Tries after the first. Default: 3. */
  retries?: number | undefined;
  /** In place of the global one, as for a proxy or a client certificate. */
  fetch?: typeof fetch | undefined;
}

interface Settings {
  base: string;
  timeoutMs: number | null;
  longTimeoutMs: number | null;
  retries: number;
  fetch: typeof fetch | undefined;
}

type HeaderValues = { [name: string]: string };

export const CONFINED_TO = "attestmem-confined-to";
const LONGEST_TIMER_MS = 2 ** 31 - 1;
// Node's codes for a request that never left. Any other failure may have come after the server had it.
const NOT_SENT = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

function baseOf(given: string | URL): string {
  const url = URL.canParse(String(given)) ? new URL(given) : undefined;
  if (
    !url ||
    !["http:", "https:"].includes(url.protocol) ||
    url.username ||
    url.password ||
    url.search ||
    url.hash
  ) {
    throw new InvalidInput("url must have the form https://HOST:PORT");
  }
  return url.origin + url.pathname.replace(/\/+$/, "").replace(/\/v1$/, "");
}

function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal?.addEventListener("abort", end);
  });
}

function noAnswer(error: unknown, timedOut: boolean): NoAnswer {
  const code = isFields(error) && isFields(error.cause) ? error.cause.code : undefined;
  const cause = timedOut ? "it timed out" : typeof code === "string" ? code : "the request failed";
  return { cause, timedOut, mayHaveRun: !NOT_SENT.includes(cause) };
}

export class Connection {
  // Private fields, so that logging a `Memory` does not print its token.
  readonly #settings: Settings;
  readonly #headers: HeaderValues;

  private constructor(settings: Settings, headers: HeaderValues) {
    this.#settings = settings;
    this.#headers = headers;
  }

  static to(url: string | URL, options: ConnectOptions): Connection {
    const {
      token,
      timeoutMs = 30_000,
      longTimeoutMs = 3_600_000,
      retries = 3,
      fetch,
      ...rest
    } = { ...options };
    if (Object.keys(rest).length)
      throw new InvalidInput(`${Object.keys(rest)[0]} is not an option of connect`);
    // A token that was read from a file ends in a line break.
    if (typeof token !== "string" || !/^[!-~]+$/.test(token.trim())) {
      throw new InvalidInput("token must be a bearer token, as `attestmem token create` prints");
    }
    for (const [name, ms] of Object.entries({ timeoutMs, longTimeoutMs })) {
      if (ms !== null && !(typeof ms === "number" && ms > 0 && ms <= LONGEST_TIMER_MS)) {
        throw new InvalidInput(`${name} must be null, or more than 0 and at most ${LONGEST_TIMER_MS}`);
      }
    }
    if (!Number.isInteger(retries) || retries < 0)
      throw new InvalidInput("retries must be a whole number from 0");
    const headers = { authorization: `Bearer ${token.trim()}`, "content-type": "application/json" };
    return new Connection({ base: baseOf(url), timeoutMs, longTimeoutMs, retries, fetch }, headers);
  }

  /** What a header was given as, if it is set. */
  stated(header: string): string | undefined {
    const value = this.#headers[header];
    return value && decodeURIComponent(value);
  }

  stating(header: string, text: string): Connection {
    return new Connection(this.#settings, { ...this.#headers, [header]: encodeURIComponent(text) });
  }

  async call<Result>(operation: Operation, given: Fields, { signal }: CallOptions = {}): Promise<Result> {
    const exchange = new Exchange(operation, given, this.#settings.retries);
    while (true) {
      signal?.throwIfAborted();
      const ms = exchange.nextPause(await this.#send(operation, exchange.body, signal));
      if (ms === null) return exchange.result() as Result;
      await pause(ms, signal);
    }
  }

  async *each<Item>(
    operation: Operation,
    field: string,
    given: Fields,
    call?: CallOptions,
  ): AsyncGenerator<Item> {
    let cursor: unknown;
    do {
      const page = await this.call<Fields>(operation, { ...given, cursor }, call);
      yield* page[field] as Item[];
      cursor = page.next_cursor;
    } while (cursor !== null);
  }

  async #send(
    { path, pace }: Operation,
    body: string,
    signal: AbortSignal | undefined,
  ): Promise<Answer | NoAnswer> {
    const { base, timeoutMs, longTimeoutMs, fetch: send = fetch } = this.#settings;
    const [limit, ending] = [pace === "long" ? longTimeoutMs : timeoutMs, new AbortController()];
    const end = () => ending.abort();
    const timer = limit === null ? undefined : setTimeout(end, limit);
    signal?.addEventListener("abort", end);
    try {
      // With the mark, a server that does not get the header, or does not know it, refuses the call.
      const response = await send(base + path + (CONFINED_TO in this.#headers ? "?confined" : ""), {
        method: "POST",
        headers: { ...this.#headers },
        body,
        redirect: "manual",
        signal: ending.signal,
      });
      return {
        status: response.status,
        retryAfter: response.headers.get("retry-after"),
        text: await response.text(),
      };
    } catch (error) {
      signal?.throwIfAborted();
      return noAnswer(error, ending.signal.aborted);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
    }
  }
}
