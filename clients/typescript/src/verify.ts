/** Checking what a store has signed, with no server. It uses Web Crypto alone. */

import { IntegrityError, InvalidInput } from "./generated/errors.js";
import type { Certificate, Notice } from "./generated/types.js";
import { type Fields, isFields } from "./operation.js";

const CERTIFICATE = "attestmem erasure certificate v1\n";
const ED25519 = 1;
const WEBHOOK_TOLERANCE_MS = 5 * 60_000;

const utf8 = (text: string) => new TextEncoder().encode(text);
const hex = (bytes: Uint8Array) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Empty for anything but the one spelling that base64 gives these bytes. */
function decoded(text: string) {
  const binary = /^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/.test(text) ? atob(text) : "";
  return Uint8Array.from(btoa(binary) === text ? binary : "", (each) => each.charCodeAt(0));
}

async function verifierKey(line: string) {
  const [, name = "", id, material = ""] = /^([^+]+)\+([^+]+)\+(.+)$/.exec(line) ?? [];
  const bytes = decoded(material);
  const digest = await crypto.subtle.digest("SHA-256", Uint8Array.of(...utf8(`${name}\n`), ...bytes));
  if (bytes.length !== 33 || bytes[0] !== ED25519 || id !== hex(new Uint8Array(digest, 0, 4))) {
    throw new InvalidInput("this is not a verifier key, which is one line of the form NAME+ID+KEY");
  }
  return {
    name,
    id,
    key: await crypto.subtle.importKey("raw", bytes.slice(1), "Ed25519", false, ["verify"]),
  };
}

/** The text of a C2SP signed note that one of the keys signed. Signatures by other keys are passed over. */
async function opened(note: string, lines: string): Promise<string> {
  const keys = await Promise.all(lines.trim().split(/\s+/).map(verifierKey));
  const gap = note.lastIndexOf("\n\n");
  if (gap < 0 || !note.endsWith("\n") || /[^\n -\ud7ff\ue000-\u{10ffff}]/u.test(note)) {
    throw new IntegrityError("this is not a signed note");
  }
  const text = note.slice(0, gap + 1);
  let signed = false;
  for (const line of note.slice(gap + 2, -1).split("\n")) {
    const [, name, material = ""] = /^— ([^\s+]+) (\S+)$/.exec(line) ?? [];
    const signature = decoded(material);
    if (!signature.length) throw new IntegrityError("a signature line is malformed");
    const known = keys.find((each) => each.name === name && each.id === hex(signature.slice(0, 4)));
    if (known && !(await crypto.subtle.verify("Ed25519", known.key, signature.slice(4), utf8(text)))) {
      throw new IntegrityError("the signature does not match the text");
    }
    signed ||= known !== undefined;
  }
  if (!signed) throw new IntegrityError("there is no signature by the expected key");
  return text;
}

/**
 * What an erasure certificate, or its `note`, says. Rejects with `IntegrityError` unless `key` signed exactly that.
 *
 * `key` is the store's verifier key, or several with one to a line. Take it from `maintenance.verifierKeys()` beforehand,
 * and never from the certificate, which anyone can sign with a key of their own.
 */
export async function verifyCertificate(
  certificate: Certificate | string,
  key: string,
): Promise<Certificate> {
  const note: unknown = isFields(certificate) ? certificate.note : certificate;
  if (typeof note !== "string" || typeof key !== "string") {
    throw new InvalidInput("give a certificate or its note, and a verifier key");
  }
  const text = await opened(note, key);
  if (!text.startsWith(CERTIFICATE)) throw new IntegrityError("this is not an erasure certificate");
  const signed = { ...JSON.parse(text.slice(CERTIFICATE.length)), note };
  const given: Fields = typeof certificate === "string" ? signed : certificate;
  const differs = (name: string) => JSON.stringify(given[name]) !== JSON.stringify(signed[name]);
  // Near matches are a hint to the caller of `erase`, and are not signed.
  if (Object.keys({ ...given, ...signed }).some((name) => name !== "near_matches" && differs(name))) {
    throw new IntegrityError("the certificate's fields differ from its signed note");
  }
  return signed;
}

/**
 * The notice in a webhook. Rejects with `IntegrityError` unless the consumer's `secret` signed it within five minutes.
 *
 * `body` is the request's body as it came, before any parsing. Delivery is at least once, so treat a repeated `id` as done.
 */
export async function verifyWebhook(
  body: string | Uint8Array,
  headers: Headers | { [name: string]: string | string[] | undefined },
  secret: string,
): Promise<Notice> {
  const material = decoded(
    String(secret)
      .trim()
      .replace(/^whsec_/, ""),
  );
  if (typeof secret !== "string" || !material.length) {
    throw new InvalidInput("secret must be the one that `addConsumer` gave");
  }
  if (typeof body !== "string" && !(body instanceof Uint8Array)) {
    throw new InvalidInput("body must be the request's text or bytes, not yet parsed");
  }
  const given = Symbol.iterator in headers ? [...headers] : Object.entries(headers);
  const header = (name: string) => String(given.find(([each]) => each.toLowerCase() === name)?.[1] ?? "");
  const sent = header("webhook-timestamp");
  if (!/^\d+$/.test(sent) || Math.abs(Date.now() - Number(sent) * 1000) > WEBHOOK_TOLERANCE_MS) {
    throw new IntegrityError("the webhook's timestamp is missing, or not within five minutes of now");
  }
  const text = typeof body === "string" ? body : new TextDecoder().decode(body);
  const signed = utf8(`${header("webhook-id")}.${sent}.${text}`);
  const key = await crypto.subtle.importKey("raw", material, { name: "HMAC", hash: "SHA-256" }, false, [
    "verify",
  ]);
  for (const each of header("webhook-signature").split(" ")) {
    if (each.startsWith("v1,") && (await crypto.subtle.verify("HMAC", key, decoded(each.slice(3)), signed))) {
      return JSON.parse(text).data;
    }
  }
  throw new IntegrityError("the webhook has no signature by this secret");
}
