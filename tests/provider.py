"""An OpenAI-compatible server on loopback, whose models are plain functions."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL, JUDGE = "openai-api/loop/model", "openai-api/loop/judge"
HANG = object()


def opinion(accept=True, reason="It matches."):
    return json.dumps({"reason": reason, "indicators": True, "logic": accept, "specific": True})


class Provider(ThreadingHTTPServer):
    """`models[name](messages)` gives the reply, an HTTP status, a status with its error's fields, the reply
    with a finish reason, a dictionary of arguments for the `tool` (by default `python`), or `HANG`."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models = {}
        self.files = {}
        self.usage = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}
        self.version = ""
        self.fields = {}
        self.requests = []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def calls(self, name):
        return [request for request in self.requests if request["model"] == name]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200 if self.path in self.server.files else 404, self.server.files.get(self.path, b""))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request.setdefault("model", self.path.split("/")[-2])  # Bedrock names it in the path.
        self.server.requests.append(request)
        answer = self.server.models[request["model"]](request.get("messages") or request["input"])
        if answer is HANG:
            self.server.closing.wait()
            return
        if isinstance(answer, int):
            answer = answer, {}
        text, reason = answer if isinstance(answer, tuple) else (answer, "stop")
        if isinstance(text, int):
            error = {"message": f"Refused {self.headers['Authorization']}", **reason}
            self._send(text, json.dumps({"error": error}).encode())
            return
        message = {"role": "assistant", "content": text}
        if isinstance(answer, dict):
            call = {"name": answer.pop("tool", "python"), "arguments": json.dumps(answer)}
            message |= {"content": None, "tool_calls": [{"id": "call", "type": "function", "function": call}]}
            reason = "tool_calls"
        completion = {
            "id": "reply",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"] + self.server.version,
            "choices": [{"index": 0, "finish_reason": reason, "message": message}],
            "usage": self.server.usage,
            **self.server.fields,
        }
        if self.path.endswith("/responses"):  # OpenAI's other API, which its reasoning models are called by.
            content = [{"type": "output_text", "text": text, "annotations": []}]
            output = [{"type": "message", "id": "message", "role": "assistant", "content": content}]
            completion = {"id": "reply", "model": request["model"], "status": "completed", "output": output}
        elif request.get("stream"):
            for index, call in enumerate(message.get("tool_calls", [])):
                call["index"] = index
            choices = [{"index": 0, "finish_reason": reason, "delta": message}]
            chunk = json.dumps(completion | {"object": "chat.completion.chunk", "choices": choices})
            self._send(200, f"data: {chunk}\n\ndata: [DONE]\n\n".encode(), "text/event-stream")
            return
        self._send(200, json.dumps(completion).encode())

    def _send(self, status, body, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
