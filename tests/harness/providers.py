"""The scripted model, in OpenAI's and Google's APIs too.

Each request is turned into the shape of Anthropic's, so that one script serves all.
"""

import asyncio
import json
import secrets

from aiohttp import web

from treadle_bot.demo.scripted_model import Asked, Error, ScriptedModel

KEY = "the-real-model-credential"


class Providers(ScriptedModel):
    @property
    def variables(self):
        keys = dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"], KEY)
        addresses = dict.fromkeys(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"], self.url)
        return keys | addresses | {"OPENAI_BASE_URL": f"{self.url}/v1"}

    def _routes(self):
        return [
            *super()._routes(),
            web.post("/v1/responses", self._responses),
            web.post("/v1/chat/completions", self._chat),
            web.post("/v1beta/models/{model}:{how}", self._gemini),
        ]

    async def _responses(self, request):
        body = await request.json()
        calls = ("function_call", "custom_tool_call")
        messages = [
            _message("assistant" if one.get("type") in calls else one.get("role"), one)
            for one in body["input"]
        ]
        tools = body.get("tools") or [t for one in body["input"] for t in one.get("tools", [])]
        system = body.get("instructions")
        reply = await self._ask(request, body | {"tools": tools}, system, messages)
        if isinstance(reply, Error):
            return _error(reply)
        text = [{"type": "output_text", "text": reply.text, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": text}
        if reply.tool:
            namespace, _, name = reply.tool.rpartition("/")
            item = {"type": "function_call", "call_id": _id(), "name": name}
            item |= {"arguments": json.dumps(reply.arguments)}
            item |= {"namespace": namespace} if namespace else {}
        item |= {"id": _id(), "status": "completed"}
        usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
        usage["total_tokens"] = sum(usage.values())
        response = {"id": _id(), "model": body["model"], "created_at": 1}
        whole = response | {"output": [item], "usage": usage}
        delta = {"type": "response.output_text.delta", "item_id": item["id"], "delta": reply.text}
        events = [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.added", "output_index": 0, "item": item},
            *([] if reply.tool else [delta]),
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": whole},
        ]
        return await _send(request, reply, events if body.get("stream") else whole)

    async def _chat(self, request):
        body = await request.json()
        messages = [_message(one["role"], one) for one in body["messages"]]
        reply = await self._ask(request, body, None, messages)
        if isinstance(reply, Error):
            return _error(reply)
        said = {"role": "assistant", "content": reply.text}
        if reply.tool:
            call = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
            said["tool_calls"] = [{"index": 0, "id": _id(), "type": "function", "function": call}]
        choice = {"index": 0, "finish_reason": "tool_calls" if reply.tool else "stop"}
        usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
        chunk = {"id": _id(), "model": body["model"]}
        if not body.get("stream"):
            whole = chunk | {"choices": [choice | {"message": said}], "usage": usage}
            return await _send(request, reply, whole)
        events = [chunk | {"choices": [choice | {"delta": said}]}]
        if body.get("stream_options", {}).get("include_usage"):
            events.append(chunk | {"choices": [], "usage": usage})
        return await _send(request, reply, events)

    async def _gemini(self, request):
        body, model = await request.json(), request.match_info["model"]
        roles = {"model": "assistant"}
        messages = [_message(roles.get(one["role"], "user"), one) for one in body["contents"]]
        allowed = {"max_tokens": body.get("generationConfig", {}).get("maxOutputTokens")}
        system = "\n".join(_texts(body.get("systemInstruction")))
        reply = await self._ask(request, body | allowed | {"model": model}, system, messages)
        if isinstance(reply, Error):
            return _error(reply)
        call = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
        content = {"role": "model", "parts": [call if reply.tool else {"text": reply.text}]}
        thought = reply.output_tokens // 2
        usage = {"promptTokenCount": reply.input_tokens, "thoughtsTokenCount": thought}
        whole = {
            "candidates": [{"content": content, "finishReason": "STOP"}],
            "usageMetadata": usage | {"candidatesTokenCount": reply.output_tokens - thought},
            "modelVersion": model,
        }
        is_streamed = request.match_info["how"].startswith("stream")
        return await _send(request, reply, [whole] if is_streamed else whole)

    async def _ask(self, request, body, system, messages):
        headers = {name.lower(): value for name, value in request.headers.items()}
        limits = (body.get(f"max{kind}_tokens") for kind in ("", "_output", "_completion"))
        asked = Asked(body | {"system": system, "messages": messages}, headers)
        return await self._reply_to(asked, next(filter(None, limits), None))


def _message(role, value):
    return {"role": role, "content": "\n".join(_texts(value))}


def _texts(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    elif isinstance(value, str):
        yield value


def _id():
    return f"id_{secrets.token_hex(8)}"


def _error(error):
    body = {"error": {"type": error.kind, "code": error.status, "message": error.message}}
    return web.json_response(body, status=error.status, headers=error.headers)


async def _send(request, reply, answer):
    if isinstance(answer, dict):
        return web.json_response(answer)
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for event in answer:
        if reply.hangs and event is answer[-1]:
            await asyncio.Event().wait()
        await response.write(f"data: {json.dumps(event)}\n\n".encode())
    return response
