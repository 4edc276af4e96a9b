// The client against a real `attestmem serve`, with the real models.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { generateText, stepCountIs } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import {
  ALL,
  Denied,
  IntegrityError,
  InvalidInput,
  Memory,
  NotFound,
  VersionConflict,
  verifyCertificate,
  verifyWebhook,
} from "attestmem";
import { memoryTools } from "attestmem/ai";

const run = promisify(execFile);
const folder = mkdtempSync(join(tmpdir(), "attestmem-"));
const store = ["--store", join(folder, "store")];
const token = (await run("attestmem", ["token", "create", "owner", ...store])).stdout;
const server = spawn("attestmem", ["serve", "--port", "0", "--json", ...store], {
  stdio: ["ignore", "pipe", "ignore"],
});
const ended = once(server, "exit");
process.on("exit", () => server.kill());
after(async () => {
  server.kill();
  await ended;
  rmSync(folder, { recursive: true });
});

/** The server's address, once its models are loaded. */
async function ready(): Promise<string> {
  const deadline = Date.now() + 300_000;
  for await (const line of createInterface(server.stdout)) {
    const url = /http:[^"]+/.exec(line)?.[0];
    while (url) {
      if ((await fetch(`${url}/readyz`)).ok) return url;
      assert.ok(Date.now() < deadline, "the models did not load");
      await sleep(500);
    }
  }
  throw new Error("the server did not start");
}

const url = await ready();
const owner = Memory.connect(url, { token });

async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const found = [];
  for await (const each of items) found.push(each);
  return found;
}

test("the packed package runs the manual's turn in an empty project, and the compiler insists on every outcome", async () => {
  const page = readFileSync("../../docs/engineers/typescript.md", "utf8");
  const [turn = "", tools = ""] = Array.from(page.matchAll(/```ts\n(.*?)```/gs), (block) => block[1]);
  const cwd = join(folder, "project");
  mkdirSync(cwd);
  writeFileSync(join(cwd, "package.json"), '{"type": "module"}');
  // `npm run check` has built it.
  const packed = await run("npm", ["pack", "--silent", "--ignore-scripts", "--pack-destination", folder]);
  await run("npm", ["install", "--no-audit", join(folder, packed.stdout.trim())], { cwd });
  writeFileSync(join(cwd, "turn.ts"), turn);
  writeFileSync(join(cwd, "partial.ts"), turn.replace('case "stale":', ""));
  const options = [
    "--strict",
    "--skipLibCheck",
    "--module",
    "nodenext",
    "--types",
    "node",
    "--typeRoots",
    resolve("node_modules/@types"),
  ];
  writeFileSync(join(cwd, "tools.ts"), tools);
  symlinkSync(resolve("node_modules/ai"), join(cwd, "node_modules/ai"));
  const compiled = run(resolve("node_modules/.bin/tsc"), [...options, "turn.ts", "partial.ts", "tools.ts"], {
    cwd,
  });
  const { stdout: faults } = await compiled.catch((failure) => failure);
  assert.match(faults, /^partial\.ts.*not assignable to parameter of type 'never'\.\n$/);
  rmSync(join(cwd, "node_modules/ai"));
  const env = { ...process.env, ATTESTMEM_URL: url, ATTESTMEM_TOKEN: token };
  const { stdout } = await run(process.execPath, ["turn.js"], { cwd, env });
  assert.deepEqual(
    stdout.trimEnd().split("\n"),
    Array.from(turn.matchAll(/^console\.log.*; \/\/ (.*)/gm), (line) => line[1]),
  );
});

test("lists come whole or a page at a time, and errors have their types", async () => {
  const rows = Array.from({ length: 201 }, (_, n) => ({ text: `${n}`, subject: "many" }));
  const [{ id } = { id: "" }] = await owner.rememberMany(rows);
  assert.deepEqual(
    (await all(owner.records("many"))).map((each) => each.text),
    rows.map((each) => each.text),
  );
  assert.equal((await owner.recordsPage("many", { limit: 2 })).records.length, 2);
  await assert.rejects(owner.correct(id, "Changed", { expected_version: 5 }), VersionConflict);
  await assert.rejects(owner.get("absent"), NotFound);
  await assert.rejects(owner.recall("Any allergies?", { limit: 0 }), InvalidInput);
  await assert.rejects(owner.actingAs("stranger").erase({ subject: "many" }), Denied);
  await assert.rejects(Memory.connect(url, { token: "amt_wrong" }).recall("Any allergies?"), Denied);
});

test("a write whose reply is lost takes effect once", async () => {
  let sent = 0;
  const losing: typeof fetch = async (...request) => {
    const response = await fetch(...request);
    if (sent++) return response;
    throw new TypeError("fetch failed");
  };
  await Memory.connect(url, { token, fetch: losing }).remember("A note", { subject: "once" });
  assert.deepEqual([sent, (await all(owner.records("once"))).length], [2, 1]);
});

test("confining can only narrow, and the trail has who called and why", async () => {
  await owner.rememberMany(["Zoë, K.", "ben", "rules"].map((subject) => ({ text: "A note", subject })));
  await owner.grant("désk", { subject: ALL, actions: ["read", "write"] });
  const chat = owner
    .actingAs("désk", { user: "José", purpose: "support" })
    .confinedTo(["Zoë, K."], { shared: ["rules"] });
  const seen = async (memory: Memory) => (await all(memory.records())).map((each) => each.subject);
  assert.deepEqual(await seen(chat), ["Zoë, K.", "rules"]);
  assert.deepEqual(await seen(chat.confinedTo(["ben", "rules"])), ["rules"]);
  assert.deepEqual(await seen(chat.confinedTo("ben")), []);
  await assert.rejects(chat.confinedTo("rules").remember("A note", { subject: "rules" }), Denied);
  const entry = await owner.audit.recall((await chat.brief("ben")).receipt);
  assert.deepEqual(
    [entry.principal, entry.user, entry.purpose, entry.cause],
    ["désk", "José", "support", "not_permitted"],
  );
});

test("an officer's erasure gives a certificate and a webhook that verify, and no longer once changed", async (t) => {
  const receiver = createServer().listen(0, "127.0.0.1");
  await once(receiver, "listening");
  t.after(() => receiver.close().closeAllConnections());
  await owner.remember("A note", { subject: "Léa" });
  await owner.grant("crm", { subject: "Léa" });
  const hook = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/`;
  const secret = (await owner.privacy.addConsumer("crm", { url: hook })).secret ?? "";
  await owner.assignRole("ines", "privacy_officer");
  const arrival = once(receiver, "request", { signal: AbortSignal.timeout(60_000) }) as Promise<
    [IncomingMessage, ServerResponse]
  >;
  const certificate = await owner.actingAs("ines").erase({ subject: "Léa" });

  const [request, response] = await arrival;
  const body = Buffer.concat(await request.toArray());
  response.end();
  assert.equal((await verifyWebhook(body, request.headers, secret)).subject, "Léa");
  assert.equal(
    (await verifyWebhook(`${body}`, new Headers(request.headers as never), secret)).kind,
    "erasure",
  );
  await assert.rejects(verifyWebhook(`${body} `, request.headers, secret), IntegrityError);
  await assert.rejects(
    verifyWebhook(body, { ...request.headers, "webhook-id": "other" }, secret),
    IntegrityError,
  );
  await assert.rejects(verifyWebhook(body, request.headers, "whsec_AAAA"), IntegrityError);
  await assert.rejects(verifyWebhook(body, request.headers, undefined as never), InvalidInput);
  const now = t.mock.method(Date, "now", () => Number(request.headers["webhook-timestamp"]) * 1000 + 301_000);
  await assert.rejects(verifyWebhook(body, request.headers, secret), /five minutes/);
  now.mock.restore();

  const key = (await owner.maintenance.verifierKeys()).current;
  await owner.maintenance.rotateSigningKey();
  const other = (await owner.maintenance.verifierKeys()).current;
  assert.deepEqual(await verifyCertificate(certificate.note, `${other}\n${key}\n`), certificate);
  await assert.rejects(verifyCertificate(certificate, other), /no signature by the expected key/);
  await assert.rejects(
    verifyCertificate({ ...certificate, records_erased: 2 }, key),
    /differ from its signed note/,
  );
  await assert.rejects(
    verifyCertificate(certificate.note.replace('erased": 1', 'erased": 2'), key),
    /does not match/,
  );
  await assert.rejects(verifyCertificate(certificate.note.trimEnd(), key), IntegrityError);
  await assert.rejects(verifyCertificate(certificate, key.slice(1)), InvalidInput);
});

test("a model's tools need no subject, and reach no other customer and no other argument", async () => {
  await owner.remember("The insulin dose is 12 units", { subject: "neighbour" });
  await owner.grant("assistant", { subject: ALL, actions: ["read", "write"] });
  const chat = owner.actingAs("assistant").confinedTo("member", { shared: ["policy"] });
  const script = [
    ["remember", { text: "The account manager is Ines Roth", key: null }],
    ["recall", { query: "Who is the account manager?" }],
    ["brief", {}],
    ["recall", { query: "What is the insulin dose?", subject: "neighbour" }],
    ["recall", { query: "What is the insulin dose?", profile: "fast" }],
  ] as const;
  const usage = {
    inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 0, text: 0, reasoning: 0 },
  };
  const turns = script.values();
  const model = new MockLanguageModelV3({
    async doGenerate() {
      const [toolName, input] = turns.next().value ?? assert.fail("the script has ended");
      const call = {
        type: "tool-call",
        toolCallId: crypto.randomUUID(),
        toolName,
        input: JSON.stringify(input),
      } as const;
      return {
        content: [call],
        finishReason: { unified: "tool-calls", raw: undefined },
        usage,
        warnings: [],
      };
    },
  });
  const tools = await memoryTools(chat, { scope: "support" });
  const { steps } = await generateText({
    model,
    tools,
    prompt: "Hello",
    stopWhen: stepCountIs(script.length),
  });
  const told = steps
    .flatMap(({ content }) => content)
    .map((part) => {
      if (part.type === "tool-error") return String(part.error).split(",")[0];
      if (part.type !== "tool-result" || part.dynamic) return false;
      if (part.toolName === "remember") return `${part.output.subject} ${part.output.scope}`;
      return part.toolName === "recall"
        ? part.output.outcome
        : part.toolName === "brief" && part.output.text.slice(-10, -1);
    });
  assert.deepEqual(told.filter(Boolean), [
    "member support",
    "found",
    "Ines Roth",
    "no_match",
    "InvalidInput: recall takes only query",
  ]);
  assert.equal("remember" in (await memoryTools(chat, { readOnly: true })), false);
});
