"""Sends the examples in the OpenAPI document, as the docs page first shows them."""

import json


def operations(document):
    return [
        (method, path, each)
        for path, methods in document["paths"].items()
        for method, each in methods.items()
    ]


def send_example(api, document, method, path, **given):
    """`given` has the parameters for which there can be no example."""
    operation = document["paths"][path][method]
    wanted = [each for each in operation.get("parameters", []) if each.get("required")]
    values = {each["name"]: given.get(each["name"]) or _example_of(each) for each in wanted}
    query = {each["name"]: values[each["name"]] for each in wanted if each["in"] == "query"}
    return api.request(method, path.format(**values), params=query, content=_body(document, operation))


def _example_of(parameter):
    if "examples" in parameter:
        return parameter["examples"]["demo"]["value"]
    return parameter.get("example") or parameter["schema"]["examples"][0]


def _body(document, operation):
    for content in operation.get("requestBody", {}).get("content", {}).values():
        named = content["schema"].get("$ref", "").split("/")[-1]
        example = content.get("example") or document["components"]["schemas"][named]["examples"][0]
        return example if isinstance(example, str) else json.dumps(example)
    return None
