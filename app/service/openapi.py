"""The OpenAPI document, made from the operations' own annotations."""

import inspect
import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core.core_schema import TimedeltaSchema

from attestmem.api.operation import Operation
from attestmem.client import protocol
from attestmem.ledger import errors
from attestmem.recall.results import Unavailable
from attestmem.service.problems import Problem

_JSON = "application/json"
_REFUSALS = {
    "401": "There is no token, or it is not in force.",
    "403": "The principal's roles and grants do not allow the call.",
    "404": "The thing is absent, forbidden or erased.",
    "408": "The body did not arrive in time.",
    "409": "The store's state refuses the call: another version, a legal hold, or a failed check.",
    "410": "The write repeats a record that was erased.",
    "413": "The body is past the limit.",
    "422": "The body or an argument cannot be used. Nothing was written.",
    "429": "The principal is over its rate limit. The call did not begin; see Retry-After.",
    "503": "The server is busy, or a model or the database failed; see Retry-After.",
}
_HEADERS = {
    "ActingAs": (protocol.ACTING_AS, "With an owner's token, the principal to act as"),
    "User": (protocol.USER, "The end user for whom the call is made. It is logged, and grants nothing"),
    "Purpose": (protocol.PURPOSE, "Why the call is made. It is logged, and grants nothing"),
    "ConfinedTo": (protocol.CONFINED_TO, "A JSON object with the `subjects` and `shared` of a confinement"),
}
_PARAMETERS = [{"$ref": f"#/components/parameters/{key}"} for key in _HEADERS]


class _Schemas(GenerateJsonSchema):
    """Generators take a field with a `default` to be always there, so only such a field has one."""

    def field_is_required(self, field: Any, total: bool) -> bool:
        if self.mode == "serialization" and field["type"] != "typed-dict-field":
            return field.get("serialization_exclude_if") is None
        return super().field_is_required(field, total)

    def _named_required_fields_schema(self, named_required_fields: Any) -> JsonSchemaValue:
        made = super()._named_required_fields_schema(named_required_fields)
        for name, field in made["properties"].items():
            if name not in made.get("required", ()) and (default := field.pop("default", None)) is not None:
                field["description"] = (
                    f"{field.get('description', '')} Default: {json.dumps(default)}.".lstrip()
                )
        return made

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def timedelta_schema(self, schema: TimedeltaSchema) -> JsonSchemaValue:
        # The format "duration" is narrower than ISO 8601: it refuses P1Y35D and PT0.5S, which replies hold.
        return {"type": "string", "description": "An ISO 8601 duration.", "examples": ["P30D"]}


def _reply(description: str, schema: dict[str, Any], media_type: str = _JSON) -> dict[str, Any]:
    return {"description": description, "content": {media_type: {"schema": schema}}}


def _refusals(*statuses: str) -> dict[str, Any]:
    return {status: {"$ref": f"#/components/responses/{status}"} for status in statuses}


def _header(name: str, meaning: str) -> dict[str, Any]:
    description = f"{meaning}. Percent-encoded."
    return {"name": name.title(), "in": "header", "description": description, "schema": {"type": "string"}}


def _one_field(name: str) -> dict[str, Any]:
    return {"type": "object", "properties": {name: {"type": "string"}}, "required": [name]}


def _path(operation: Operation, arguments: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    required = any(field.is_required() for field in operation.arguments.model_fields.values())
    parameters = list(operation.signature.parameters.values())[1:]
    return {
        "operationId": operation.name.replace(".", "_"),
        "tags": [operation.name.rpartition(".")[0] or "memory"],
        "summary": operation.name,
        "description": operation.description,
        "x-repeatable": operation.repeatable,
        "x-pace": operation.pace,
        "x-positional": [each.name for each in parameters if each.kind is not each.KEYWORD_ONLY],
        "parameters": _PARAMETERS,
        "requestBody": {"required": required, "content": {_JSON: {"schema": arguments}}},
        "responses": {"200": _reply("The result.", result), **_refusals(*_REFUSALS)},
    }


def _probe(name: str, summary: str, *refusals: str) -> dict[str, Any]:
    responses = {"200": _reply("It is.", _one_field("status")), **_refusals(*refusals)}
    return {
        "operationId": name,
        "tags": ["service"],
        "summary": summary,
        "security": [],
        "responses": responses,
    }


def _errors() -> dict[str, Any]:
    """The values of a problem's `error`. Each comes after the one of which it is a kind."""
    kinds = (each for each in vars(errors).values() if inspect.isclass(each))
    return {
        each.__name__: {"extends": each.__bases__[0].__name__, "description": each.__doc__} for each in kinds
    }


def document(operations: Sequence[Operation]) -> dict[str, Any]:
    shapes: list[tuple[str, JsonSchemaMode, TypeAdapter[Any]]] = [
        ("a problem", "serialization", TypeAdapter(Problem)),
        ("an outage", "serialization", TypeAdapter(Unavailable)),
    ]
    for each in operations:
        shapes += [
            (each.name, "validation", TypeAdapter(each.arguments)),
            (each.name, "serialization", each.result),
        ]
    schemas, shared = TypeAdapter.json_schemas(
        shapes, ref_template="#/components/schemas/{model}", schema_generator=_Schemas
    )
    paths = {
        protocol.path_of(each.name): {
            "post": _path(each, schemas[each.name, "validation"], schemas[each.name, "serialization"])
        }
        for each in operations
    }
    problem = schemas["a problem", "serialization"]
    refusals = {status: _reply(said, problem, protocol.PROBLEM_JSON) for status, said in _REFUSALS.items()}
    outage = _reply("Memory could not be searched.", schemas["an outage", "serialization"])
    outage["content"].update(refusals["503"]["content"])
    paths["/v1/recall"]["post"]["responses"]["503"] = outage
    whoami = {
        "operationId": "whoami",
        "tags": ["service"],
        "summary": "The principal that the token acts as",
        "parameters": _PARAMETERS,
        "responses": {
            "200": _reply("The principal.", _one_field("principal")),
            **_refusals("401", "403", "422", "429", "503"),
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "attestmem", "version": version("attestmem")},
        "security": [{"bearer": []}],
        "x-errors": _errors(),
        "paths": {
            **paths,
            protocol.WHOAMI: {"get": whoami},
            "/healthz": {"get": _probe("healthz", "Whether the process is alive")},
            "/readyz": {"get": _probe("readyz", "Whether the models and the ledger are ready", "503")},
        },
        "components": {
            "schemas": shared["$defs"],
            "responses": refusals,
            "parameters": {key: _header(*each) for key, each in _HEADERS.items()},
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }
