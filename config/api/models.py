"""Describes all pydantic models in one pass.

drf-spectacular's own support takes one model at a time, so two classes of one name overwrite each other,
and it describes a request as if it were a reply.
"""

from typing import Any

from drf_spectacular.extensions import OpenApiSerializerExtension
from pydantic.json_schema import models_json_schema

REFERENCE = "#/components/schemas/{model}"


class Placeholder(OpenApiSerializerExtension):
    target_class = "pydantic.BaseModel"
    match_subclasses = True
    priority = 1

    def get_name(self, auto_schema: Any, direction: str) -> str:
        return f"{direction}{id(self.target)}"

    def get_identity(self, auto_schema: Any, direction: str) -> Any:
        return self.target

    def map_serializer(self, auto_schema: Any, direction: str) -> dict[str, Any]:
        return {"model": (self.target, "validation" if direction == "request" else "serialization")}


def describe_models(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    schemas = result["components"]["schemas"]
    placeholders = {name: schemas.pop(name)["model"] for name in list(schemas) if "model" in schemas[name]}
    references, described = models_json_schema(list(placeholders.values()), ref_template=REFERENCE)
    schemas |= described["$defs"]
    renamed = {
        REFERENCE.format(model=name): references[model]["$ref"] for name, model in placeholders.items()
    }

    def rename(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: rename(child) for key, child in value.items()}
        if isinstance(value, list):
            return [rename(child) for child in value]
        return renamed.get(value, value) if isinstance(value, str) else value

    return result | {"paths": rename(result["paths"])}
