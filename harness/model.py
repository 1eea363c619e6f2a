"""A mock of the model services that agents call. As their proxy, it forwards nothing."""

import http.server
import json
import threading

REPLY = "mock reply"


class Model(http.server.ThreadingHTTPServer):
    """Serves on loopback inside a `with` block, and keeps the body of every request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """An agent that is killed hangs up in the middle of a request."""

    def prompts(self):
        """Each distinct text that came as the user's, oldest first."""
        found = {}
        for body in list(self.requests):
            for message in body.get("messages") or body.get("input") or body.get("contents") or ():
                if message.get("role") == "user":
                    parts = message.get("content") or message.get("parts") or ()
                    texts = [parts] if isinstance(parts, str) else [p.get("text") for p in parts]
                    found.update(dict.fromkeys(filter(None, texts)))
        return list(found)


def _anthropic():
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "mock", "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    yield {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "text_delta", "text": REPLY},
    }
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def _openai():
    content = [{"type": "output_text", "text": REPLY}]
    item = {"type": "message", "role": "assistant", "content": content}
    yield {"type": "response.created", "response": {"id": "r"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "r"}}


def _gemini():
    content = {"role": "model", "parts": [{"text": REPLY}]}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}]}


_STREAMS = {"/messages": _anthropic, "/responses": _openai, ":streamGenerateContent": _gemini}


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0].removeprefix(self.server.url)
        stream = next((each for end, each in _STREAMS.items() if path.endswith(end)), None)
        if not stream or not path.startswith("/"):
            return self.send_error(404)
        self.server.requests.append(json.loads(body))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in stream():
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass
