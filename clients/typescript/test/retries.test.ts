// What the client makes of faults, against a scripted server on loopback.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { type TestContext, test } from "node:test";
import { inspect } from "node:util";
import {
  type ConnectOptions,
  Denied,
  IntegrityError,
  InvalidInput,
  Memory,
  ServiceUnavailable,
  StaleLog,
} from "attestmem";

type Step = (response: ServerResponse) => void;
const reply =
  (status: number, body: unknown, headers = {}): Step =>
  (response) =>
    response.writeHead(status, headers).end(JSON.stringify(body));
const problem = (status: number, kind: string, error: string, headers = {}) =>
  reply(status, { type: `urn:attestmem:problem:${kind}`, error, detail: kind, position: 7 }, headers);
const cut: Step = (response) => response.destroy();
const hang: Step = () => {};
const RECORD = { text: "A note", id: "r1" };

/** The last step answers every further request. */
async function scripted(t: TestContext, steps: Step[], options: Partial<ConnectOptions> = {}) {
  const bodies: string[] = [];
  const server = createServer(async (request, response) => {
    bodies.push(Buffer.concat(await request.toArray()).toString());
    (steps[bodies.length - 1] ?? steps.at(-1))?.(response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stop = () => server.close().closeAllConnections();
  t.after(stop);
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { memory: Memory.connect(url, { token: "secret", retries: 2, ...options }), bodies, stop };
}

test("a server that cannot be reached is unavailable, and a call to it did not begin", async (t) => {
  const { memory, stop } = await scripted(t, []);
  stop();
  const result = await memory.recall("Any allergies?");
  assert.equal(result.outcome === "unavailable" && result.retryable, true);
  await assert.rejects(
    memory.erase({ subject: "ada" }),
    new ServiceUnavailable("the server did not answer (ECONNREFUSED)"),
  );
});

test("nothing that is not attestmem's own reply passes as a result", async (t) => {
  const html: Step = (response) => response.end("<html>");
  for (const step of [
    html,
    cut,
    reply(200, {}),
    reply(200, { outcome: "new", receipt: "r" }),
    reply(404, null),
    reply(307, null, { location: "/elsewhere" }),
  ]) {
    const { memory, bodies } = await scripted(t, [step], { retries: 0 });
    assert.equal((await memory.recall("Any allergies?")).outcome, "unavailable");
    await assert.rejects(memory.remember("A note", { subject: "ada" }), /may or may not have taken effect/);
    assert.equal(bodies.length, 2);
  }
});

test("a write is sent again under one key, unless it has a ref", async (t) => {
  const { memory, bodies } = await scripted(t, [
    cut,
    reply(502, null),
    reply(200, RECORD),
    cut,
    reply(200, []),
  ]);
  assert.deepEqual(await memory.remember("A note", { subject: "ada" }), RECORD);
  await memory.rememberMany([
    { text: "a", subject: "ada" },
    { text: "b", subject: "ada", ref: "t1" },
  ]);
  assert.deepEqual([bodies.length, new Set(bodies).size], [5, 2]);
  assert.deepEqual(
    bodies.map((each) => each.match(/"idempotency_key":"attestmem-retry:/g)?.length),
    [1, 1, 1, 1, 1],
  );
});

test("a call that is not safe to repeat is sent again only if it cannot have begun", async (t) => {
  const busy = [
    problem(429, "rate-limited", "ServiceUnavailable"),
    problem(503, "overloaded", "ServiceUnavailable"),
  ];
  const { memory, bodies } = await scripted(t, [...busy, cut], { retries: 5 });
  await assert.rejects(memory.erase({ subject: "ada" }), /may or may not have taken effect/);
  assert.equal(bodies.length, 3);
});

test("a server that hangs gets one more try, and one that asks for a long wait gets none", async (t) => {
  for (const [step, tries] of [
    [hang, 2],
    [problem(429, "rate-limited", "ServiceUnavailable", { "retry-after": "31" }), 1],
  ] as const) {
    let sent = 0;
    const counting: typeof fetch = (...request) => {
      sent += 1;
      return fetch(...request);
    };
    const { memory } = await scripted(t, [step], { timeoutMs: step === hang ? 50 : null, fetch: counting });
    assert.deepEqual([(await memory.recall("Any allergies?")).outcome, sent], ["unavailable", tries]);
  }
});

test("a signal ends a call and its pauses, and is no outage", async (t) => {
  for (const step of [hang, problem(429, "rate-limited", "ServiceUnavailable", { "retry-after": "30" })]) {
    const { memory } = await scripted(t, [step]);
    await assert.rejects(memory.recall("Any allergies?", {}, { signal: AbortSignal.timeout(100) }), {
      name: "TimeoutError",
    });
  }
});

test("errors have their types, and a refused token is no outage", async (t) => {
  const { memory } = await scripted(t, [
    problem(409, "stale-log", "StaleLog"),
    problem(401, "unauthenticated", "Denied"),
  ]);
  await assert.rejects(
    memory.verify(),
    (error) => error instanceof StaleLog && error instanceof IntegrityError && error.position === 7,
  );
  await assert.rejects(memory.recall("Any allergies?"), Denied);
});

test("what JSON would change is refused before it is sent", async (t) => {
  const { memory, bodies } = await scripted(t, [reply(200, RECORD)]);
  for (const value of [Number.NaN, 1n, new Set([1]), new Date("never"), () => 1]) {
    await assert.rejects(memory.remember("A note", { subject: "ada", metadata: { value } }), InvalidInput);
  }
  await assert.rejects(memory.recall("Any allergies?", "ada" as never), InvalidInput);
  assert.deepEqual(bodies, []);
});

test("a missing name or a wrong option is refused, and the token is never printed", () => {
  const url = "http://127.0.0.1:1";
  const memory = Memory.connect(url, { token: "secret\n" });
  for (const wrong of [
    () => memory.actingAs(undefined as never),
    () => memory.confinedTo(undefined as never),
    () => memory.confinedTo([]),
    () => memory.actingFor({ user: "\ud800" }),
    () => Memory.connect("localhost:8470", { token: "secret" }),
    () => Memory.connect(url, { token: "" }),
    () => Memory.connect(url, { token: "secret", timeoutMs: 0 }),
    () => Memory.connect(url, { token: "secret", timeout: 5 } as never),
  ]) {
    assert.throws(wrong, InvalidInput);
  }
  assert.throws(() => memory.confinedTo("ada").actingAs("bot"), Denied);
  assert.doesNotMatch(inspect(memory, { depth: null, showHidden: true }), /secret/);
});
