"""Loads the MindRoom plugin into stand-ins for MindRoom and Agno, and makes the calls given on stdin, all at once."""
import asyncio
import contextvars
import dataclasses
import json
import runpy
import sys
import types
from pathlib import Path

current = contextvars.ContextVar("tool_runtime_context", default=None)
registry = {}


def module(name, **members):
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(members)
    return sys.modules[name]


def record(name, *required, **optional):
    return dataclasses.make_dataclass(name, [*required, *((field, object, default) for field, default in optional.items())])


class Toolkit:
    def __init__(self, name, auto_register=True):
        self.async_functions = {}


def register_tool_with_metadata(*, name, display_name, description, category, file_access, config_fields):
    return lambda factory: registry.setdefault(name, (factory, {field.name for field in config_fields}))[0]


module("agno.media", Image=record("Image", "content", "mime_type"))
module("agno.tools", Toolkit=Toolkit)
module(
    "agno.tools.function",
    Function=record("Function", "name", "description", "parameters", "entrypoint", "skip_entrypoint_processing"),
    ToolResult=record("ToolResult", "content", images=None),
)
declarations = module(
    "mindroom.tool_system.declarations",
    ConfigField=record("ConfigField", "name", "label", type="text", required=True),
    ToolCategory=types.SimpleNamespace(DEVELOPMENT="development"),
    ToolFileAccess=types.SimpleNamespace(NONE="none"),
)
module("mindroom.tool_system", declarations=declarations)
module("mindroom.tool_system.registration", register_tool_with_metadata=register_tool_with_metadata)
module("mindroom.tool_system.runtime_context", get_tool_runtime_context=current.get)

plugin, url, api_key_file = sys.argv[1:]
runpy.run_path(str(Path(plugin, json.loads(Path(plugin, "mindroom.plugin.json").read_text())["tools_module"])))
factory, fields = registry["caddy_computer"]
toolkit = factory()(**{name: value for name, value in {"url": url, "api_key_file": api_key_file}.items() if name in fields})


async def perform(call):
    if call["User"]:
        current.set(types.SimpleNamespace(requester_id=call["User"], room_id=call["Room"], resolved_thread_id=call["Thread"] or None))
    result = await toolkit.async_functions[call["Tool"]].entrypoint(**(call["Args"] or {}))
    return "\n".join([result.content, *(f"{image.mime_type} {image.content[:4]}" for image in result.images or [])])


async def main():
    json.dump(await asyncio.gather(*map(perform, json.load(sys.stdin))), sys.stdout)


asyncio.run(main())
