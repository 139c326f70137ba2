"""Holds requests and the stand-in's answers against GitHub's own OpenAPI and GraphQL schemas."""

import json
import re

from jsonschema import Draft7Validator

from tests.harness.downloads import run

PACKAGE, VERSION = "@octokit/openapi", "24.0.0"
GRAPHQL_PACKAGE = "@octokit/graphql-schema@16.0.0"
# Runs each query on the schema, with the stand-in's answer as its data.
_RUN_QUERIES = """
import { buildClientSchema, graphqlSync } from "graphql";
import { schema } from "@octokit/graphql-schema";
const github = buildClientSchema(schema.json);
for (const [asked, answer] of JSON.parse(process.argv[1])) {
  const { errors = [] } = graphqlSync({
    schema: github,
    source: asked.query,
    variableValues: asked.variables,
    rootValue: answer.data,
    fieldResolver: (parent, _arguments, _context, field) => parent[field.path.key],
    typeResolver: (value) => value.type,
  });
  errors.forEach((error) => console.log(`GraphQL: ${error.message}`));
}
"""
# Any endpoint may answer so, whether or not the description says it.
_COMMON = (304, 401, 403, 404)


class Specification:
    def __init__(self, folder):
        self._folder = folder
        run("npm", "install", "--prefix=.", "--no-audit", GRAPHQL_PACKAGE, cwd=folder)
        run("npm", "pack", f"{PACKAGE}@{VERSION}", cwd=folder)
        archive, name = next(folder.glob("octokit-*.tgz")), "package/generated/api.github.com.json"
        self._whole = json.loads(run("tar", "-xzOf", archive, name))
        self._components = {
            is_partial: {"schemas": _each(self._whole["components"]["schemas"], is_partial)}
            for is_partial in (False, True)
        }

    def problems(self, exchanges):
        """An answer may leave fields out. Those that it has must be real, and of their type."""
        found, queries = set(), []
        distinct = {json.dumps(exchange): exchange for exchange in exchanges}
        for method, path, sent, status, answer in distinct.values():
            if path == "/api/graphql":
                queries.append([sent, answer])
                continue
            template, operation = self._operation(method, path.removeprefix("/api/v3"))
            reply = operation["responses"].get(str(status))
            said = [] if reply or status in _COMMON else [f"has no status {status}"]
            said += self._errors(operation.get("requestBody"), sent, is_partial=False)
            said += self._errors(reply, answer, is_partial=True) if status < 300 else []
            found |= {f"{method} {template}: {one[:200]}" for one in said}
        if queries:
            node = ("node", "--input-type=module", "-e", _RUN_QUERIES, json.dumps(queries))
            found |= {*run(*node, cwd=self._folder).splitlines()}
        return sorted(found)

    def _operation(self, method, path):
        fitting = [
            (template, item[method.lower()])
            for template, item in self._whole["paths"].items()
            if method.lower() in item and re.fullmatch(re.sub(r"{[\w-]+}", "[^/]+", template), path)
        ]
        assert fitting, f"GitHub has no {method} {path}"
        return min(fitting, key=lambda pair: pair[0].count("{"))

    def _errors(self, part, value, *, is_partial):
        schema = (part or {}).get("content", {}).get("application/json", {}).get("schema")
        if schema is None or value is None:
            return []
        schema = {
            "allOf": [_strict(schema, is_partial)],
            "components": self._components[is_partial],
        }
        return [error.message for error in Draft7Validator(schema).iter_errors(value)]


def _each(schemas, is_partial):
    return {name: _strict(schema, is_partial) for name, schema in schemas.items()}


def _strict(schema, is_partial):
    """From OpenAPI's dialect to JSON Schema, with no field allowed that it does not name."""
    made = {key: schema[key] for key in ("$ref", "type", "enum") if key in schema}
    if "required" in schema and not is_partial:
        made["required"] = schema["required"]
    if "items" in schema:
        made["items"] = _strict(schema["items"], is_partial)
    if schema.get("properties"):
        made["properties"] = _each(schema["properties"], is_partial)
        made["additionalProperties"] = bool(schema.get("additionalProperties"))
    # The parts of an `allOf` would each refuse the fields of the others.
    if choices := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
        made["anyOf"] = [_strict(choice, is_partial) for choice in choices]
    return {"anyOf": [made, {"type": "null"}]} if schema.get("nullable") else made
