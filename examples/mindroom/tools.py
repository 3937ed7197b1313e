"""Gives a MindRoom agent the tools of a caddy-computers gateway, with a computer for each requester."""

import asyncio
import base64
import contextlib
import copy
import http.client
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from agno.media import Image
from agno.tools import Toolkit
from agno.tools.function import Function, ToolResult
from mindroom.tool_system import declarations
from mindroom.tool_system.declarations import ConfigField, ToolCategory
from mindroom.tool_system.registration import register_tool_with_metadata
from mindroom.tool_system.runtime_context import get_tool_runtime_context

# MindRoom builds a toolkit before it knows the requester, so tools are listed as this user.
LISTING_USER = "mindroom:tools"
LISTING_MAX_AGE_SECONDS = 300
# The gateway sends a heartbeat every 15 seconds, however long a call takes.
SILENCE_SECONDS = 60

_listings = {}
# A request for help can wait for an hour, which must not hold a thread of asyncio's own pool.
_calls = ThreadPoolExecutor(max_workers=128, thread_name_prefix="caddy-computers")


class GatewayError(Exception):
    """The gateway refused a request, or could not be reached."""


class Gateway:
    """A client of the gateway's stateless MCP route. It follows no redirect, since it sends a key."""

    def __init__(self, url, api_key):
        self._url = urlsplit(url.strip())
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError("url must be an address such as https://computer.example.org/mcp")
        if not api_key or not api_key.isascii() or not api_key.isprintable():
            raise ValueError("api_key_file must hold the agent's api_key, on one line")
        self._api_key = api_key

    def send(self, caller, message):
        """Sends one JSON-RPC message with the caller's headers, and returns its result."""
        connect = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        headers = {
            **caller,
            "Authorization": f"Bearer {self._api_key}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "Mcp-Protocol-Version": "2025-06-18",
        }
        try:
            with contextlib.closing(connect(self._url.netloc, timeout=SILENCE_SECONDS)) as connection:
                connection.request("POST", self._url.path.rstrip("/") or "/mcp", json.dumps({"jsonrpc": "2.0", **message}), headers)
                response = connection.getresponse()
                if response.status >= 300:
                    raise GatewayError(f"The gateway answered {response.status}: {response.read(500).decode(errors='replace').strip()}")
                return _result_of(response) if "id" in message else None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise GatewayError(f"The gateway gave no answer: {error}") from error

    def tools(self):
        """Returns the tool list, and the last one known while the gateway is away."""
        key = (self._url, self._api_key)
        listed_at, tools = _listings.get(key, (0, None))
        if tools is None or time.monotonic() - listed_at > LISTING_MAX_AGE_SECONDS:
            try:
                tools = self.send({"X-Computer-User": LISTING_USER}, {"id": 1, "method": "tools/list"})["tools"]
            except GatewayError as error:
                if tools is None:
                    raise GatewayError(f"Listing tools as {LISTING_USER}, whom allow_users must include. {error}") from error
            _listings[key] = (time.monotonic(), tools)
        return copy.deepcopy(tools)


def _result_of(response):
    if response.headers.get_content_type() == "text/event-stream":
        messages = (json.loads(line[5:]) for line in response if line.startswith(b"data:"))
    else:
        messages = [json.load(response)]
    for message in messages:
        if "error" in message:
            raise GatewayError(message["error"]["message"])
        if "result" in message:
            return message["result"]
    raise GatewayError("The gateway's answer broke off. The call may or may not have taken effect.")


def _caller():
    """Names the requester as MindRoom knows them. Nothing here comes from the model."""
    context = get_tool_runtime_context()
    if context is None or not context.requester_id:
        raise GatewayError("The computer can be used only in a conversation with a user.")
    headers = {"X-Computer-User": context.requester_id, "X-Computer-Room": context.room_id, "X-Computer-Thread": context.resolved_thread_id}
    return {name: value for name, value in headers.items() if value}


def _tool_result(result):
    blocks = result.get("content") or []
    text = "\n\n".join(block["text"] for block in blocks if block["type"] == "text")
    images = [Image(content=base64.b64decode(block["data"]), mime_type=block["mimeType"]) for block in blocks if block["type"] == "image"]
    if result.get("isError"):
        text = f"The call failed. {text}"
    return ToolResult(content=text or "Done.", images=images or None)


class ComputerTools(Toolkit):
    """The gateway's tools, each of which acts on the current requester's computer."""

    def __init__(self, url="", api_key_file=""):
        super().__init__(name="caddy_computer", auto_register=False)
        if not url or not api_key_file:
            raise ValueError("caddy_computer needs both url and api_key_file")
        self._gateway = Gateway(url, Path(api_key_file).expanduser().read_text(encoding="utf-8-sig").strip())
        for tool in self._gateway.tools():
            self.async_functions[tool["name"]] = Function(
                name=tool["name"],
                description=tool.get("description"),
                parameters=tool["inputSchema"],
                entrypoint=self._entrypoint(tool["name"]),
                skip_entrypoint_processing=True,
            )

    def _entrypoint(self, name):
        async def call(**arguments):
            request = {"id": uuid.uuid4().hex, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
            try:
                return _tool_result(await self._await_result(_caller(), request))
            except GatewayError as error:
                return ToolResult(content=f"The call failed. {error}")

        return call

    async def _await_result(self, caller, request):
        try:
            return await asyncio.wrap_future(_calls.submit(self._gateway.send, caller, request))
        except asyncio.CancelledError:
            _calls.submit(self._gateway.send, caller, {"method": "notifications/cancelled", "params": {"requestId": request["id"]}})
            raise


# Later releases of MindRoom require this argument, and earlier ones refuse it.
_file_access = {"file_access": declarations.ToolFileAccess.NONE} if hasattr(declarations, "ToolFileAccess") else {}


@register_tool_with_metadata(
    name="caddy_computer",
    display_name="Computer",
    description="A browser, a shell and files on a computer of the requester's own, which they can watch and take over",
    category=ToolCategory.DEVELOPMENT,
    config_fields=[
        ConfigField(name="url", label="The gateway's MCP address", type="url", required=False),
        ConfigField(name="api_key_file", label="The file that holds this agent's api_key", type="text", required=False),
    ],
    **_file_access,
)
def caddy_computer_tools():
    """Returns the class, which MindRoom instantiates for each agent."""
    return ComputerTools
