// Writes src/generated/*.ts from the two documents there, which `python -m scripts.generate` keeps current.
// So an operation that the server gains is a typed method here, with nothing written by hand.

import { readFileSync, writeFileSync } from "node:fs";
import openapiTS, { astToString } from "openapi-typescript";

const file = (name) => new URL(`src/generated/${name}`, import.meta.url);
const read = (name) => JSON.parse(readFileSync(file(name), "utf8"));
const write = (name, ...parts) => writeFileSync(file(name), `${parts.flat().join("\n")}\n`);
const json = JSON.stringify;
const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const pascal = (name) => camel(`_${name}`);
const comment = (text) => `/** ${text.replaceAll("*/", "* /")} */`;

const api = read("openapi.json");
const { schemas } = api.components;
const resolved = (schema) => (schema?.$ref ? schemas[schema.$ref.split("/").at(-1)] : schema);
const bodyOf = (message) => resolved(message.content["application/json"].schema);
const operations = Object.entries(api.paths).flatMap(([path, { post }]) => (post ? [{ path, ...post }] : []));

/** What tells a result from some other JSON, such as a proxy's: its kind, or a field that it must have. */
function marks(result) {
  const choices = result.anyOf ?? result.oneOf;
  if (choices) return [...new Set(choices.flatMap((each) => marks(resolved(each))))];
  return [result.required ? `.${result.required[0]}` : (result.type?.replace("integer", "number") ?? "any")];
}

/** Where a call that is not safe to repeat takes an idempotency key, which makes it so. */
function keyed({ properties }) {
  if (properties.idempotency_key) return "call";
  return resolved(properties.rows?.items)?.properties?.idempotency_key && "rows";
}

function declaration(operation) {
  const repeatable = operation["x-repeatable"];
  return {
    path: operation.path,
    pace: operation["x-pace"],
    repeatable,
    keyed: repeatable ? undefined : keyed(bodyOf(operation.requestBody)),
    gives: marks(bodyOf(operation.responses[200])),
  };
}

function methods(operation) {
  const { operationId: id, "x-positional": positional, description } = operation;
  const { properties, required = [] } = bodyOf(operation.requestBody);
  const [name, given, returned] = [
    camel(operation.path.split("/").at(-1)),
    `Arguments<"${id}">`,
    `Reply<"${id}">`,
  ];

  function method(called, leftOut, type, call) {
    const named = Object.keys(properties).filter((each) => ![...positional, ...leftOut].includes(each));
    const needed = named.some((each) => required.includes(each));
    const parameters = positional.map(
      (each) => `${camel(each)}${needed || required.includes(each) ? "" : "?"}: ${given}["${each}"]`,
    );
    const fields = positional.map((each) => `${each}: ${camel(each)}`);
    if (named.length) {
      parameters.push(
        `options${needed ? "" : "?"}: Pick<${given}, ${named.map((each) => json(each)).join(" | ")}>`,
      );
      fields.unshift("...named(options)");
    }
    const body = `return this.connection.${call}, { ${fields.join(", ")} }, call);`;
    const mark = type.startsWith("Promise") ? "async " : "";
    return `${mark}${called}(${[...parameters, "call?: CallOptions"].join(", ")}): ${type} { ${body} }`;
  }

  const once = (called) => [
    comment(description),
    method(called, [], `Promise<${returned}>`, `call(OPERATIONS.${id}`),
  ];
  const result = bodyOf(operation.responses[200]).properties;
  if (!result?.next_cursor || name.endsWith("Page")) return once(name);
  const items = Object.keys(result).find((each) => result[each].type === "array");
  return [
    ...once(`${name}Page`),
    comment(
      `Everything that \`${name}Page\` gives, for \`for await\`. A page is fetched when it is reached.`,
    ),
    method(
      name,
      ["cursor", "limit"],
      `AsyncGenerator<${returned}["${items}"][number]>`,
      `each(OPERATIONS.${id}, "${items}"`,
    ),
  ];
}

function group(tag, others = []) {
  return [
    `export class ${pascal(tag)}Calls extends Group {`,
    ...operations.filter(({ tags }) => tags[0] === tag).flatMap(methods),
    ...others.map(
      (each) =>
        `get ${camel(each)}(): ${pascal(each)}Calls { return new ${pascal(each)}Calls(this.connection); }`,
    ),
    "}",
  ];
}

const groups = [...new Set(operations.map(({ tags }) => tags[0]))].filter((tag) => tag !== "memory");
const outage = Object.entries(schemas.Unavailable.properties).map(([name, field]) => [name, field.default]);
const { "x-errors": errors } = api;

write("schema.ts", astToString(await openapiTS(file("openapi.json"))));
write(
  "types.ts",
  'import type { components } from "./schema.js";',
  Object.entries(schemas)
    .filter(([name]) => /^[A-Za-z]+$/.test(name) && !name.endsWith("Arguments"))
    .map(
      ([name, { description = name }]) =>
        `${comment(description)}\nexport type ${name} = components["schemas"]["${name}"];`,
    ),
);
write(
  "calls.ts",
  'import { type Arguments, type CallOptions, Group, named, type Reply } from "../operation.js";',
  'import { OPERATIONS } from "./operations.js";',
  groups.flatMap((tag) => group(tag)),
  group("memory", groups),
);
write(
  "operations.ts",
  `export const OUTCOMES: readonly unknown[] = ${json(Object.keys(bodyOf(api.paths["/v1/recall"].post.responses[200]).discriminator.mapping))};`,
  `export const UNAVAILABLE = ${json(Object.fromEntries(outage))} as const;`,
  "export const OPERATIONS = {",
  operations.map((each) => `${each.operationId}: ${json(declaration(each))},`),
  "} as const;",
);
write(
  "errors.ts",
  Object.entries(errors).flatMap(([name, error]) => [
    comment(error.description),
    `export class ${name} extends ${error.extends in errors ? error.extends : "Error"} {`,
    `override name = "${name}";`,
    name === "IntegrityError" ? "position?: number;" : "",
    "}",
  ]),
);
write("tools.ts", `export const AGENT = ${json(read("tools.json"))} as const;`);
