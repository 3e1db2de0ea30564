"""A declaration's parameters as flags, forms and the manual need them."""

from dataclasses import dataclass
from typing import Any

from explorable.declaration import Declaration


@dataclass(frozen=True)
class Parameter:
    description: str
    default: Any
    required: bool
    schema: dict[str, Any]
    """Its JSON schema, without the alternative of null."""

    @property
    def each(self) -> str | None:
        """For a list that is given one item at a time, what an item is called."""
        return self.schema.get("each")

    @property
    def values(self) -> str:
        """Its range or choices, in words."""
        if "enum" in self.schema:
            return ", ".join(self.schema["enum"])
        low = self.schema.get("minimum", self.schema.get("exclusiveMinimum"))
        high = self.schema.get("maximum", self.schema.get("exclusiveMaximum"))
        return "" if low is None or high is None else f"{low:g} to {high:g}"

    @property
    def shown_default(self) -> str:
        if isinstance(self.default, tuple):
            return ",".join(map(str, self.default))
        return "" if self.default is None else str(self.default).lower()

    @property
    def help(self) -> str:
        facts = [self.values, self.shown_default and f"default {self.shown_default}"]
        return (
            f"{self.description} ({'; '.join(filter(None, facts))})"
            if any(facts)
            else self.description
        )


def fields_of(tool: type[Declaration]) -> dict[str, Parameter]:
    """The parameters that users set."""
    schemas = tool.model_json_schema()["properties"]
    return {
        name: Parameter(
            field.description or "",
            None if field.is_required() else field.default,
            field.is_required(),
            schemas[name] | schemas[name].get("anyOf", [{}])[0],
        )
        for name, field in tool.model_fields.items()
        if name in schemas
    }
