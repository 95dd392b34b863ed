"""Stories beside promptfoo, with a model that answers at once, so that the time is the tools' own."""

import json
import subprocess
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from clients import milliseconds
from rig import BINARIES, Json, Rig
from versus import Figures

ACTOR = """#!/bin/sh\necho '{"events": ["The order is listed as paid"]}'\n"""
CRITERION = "The order is paid"


def answer(request: Json) -> Json:
    shape = request.get("response_format", {}).get("json_schema", {}).get("name")
    if shape == "move":
        action = "GET" if len(request["messages"]) < 8 else "FINISH"
        return {"thought": "Look", "action": action, "path": "/ledger", "body": "", "headers": []}
    if shape == "judgment":
        return {"statement_1": {"event": 1, "quote": "Event 1", "reason": "It is listed so", "is_true": True}}
    return {"reason": "It is listed so", "pass": True, "score": 1}


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", "content": json.dumps(answer(request))}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def write_stories(rig: Rig, count: int) -> None:
    for number in range(count):
        story = {"id": f"pay-{number}", "domain": "orders", "version": 1, "persona": {}, "context": {}}
        file = rig.folder / f"stories/catalog/pay-{number}.scenario.yaml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(story | {"intent": "Pay", "satisfaction_criteria": [CRITERION]}))


def stories() -> Figures:
    figures: Figures = {}
    with Rig("sqlite") as rig, ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        rig.callback(model.shutdown)
        url = f"http://127.0.0.1:{model.server_port}"
        rig.env |= {"SETPIECE_LLM_URL": url, "SETPIECE_LLM_MODEL": "instant", "SETPIECE_STORIES": "stories"}
        # As its proxy, the model refuses whatever promptfoo would still send to its makers.
        rig.env |= {"HTTPS_PROXY": url, "https_proxy": url, "PROMPTFOO_CONFIG_DIR": str(rig.folder / "promptfoo")}
        rig.env |= {f"PROMPTFOO_DISABLE_{it}": "1" for it in ["TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION"]}

        def measure(name: str, *command: object) -> None:
            peak = rig.folder / "peak"
            words = [*map(str, ["time", "-f%M", "-o", peak, *command])]
            run = partial(subprocess.run, words, env=rig.env, cwd=rig.folder, capture_output=True, check=True)
            figures[f"{name}_ms"] = milliseconds(run)
            figures[f"{name}_mb"] = int(peak.read_text()) / 1024

        (rig.folder / "actor.sh").write_text(ACTOR)
        (rig.folder / "actor.sh").chmod(0o755)
        grader = {"id": "openai:chat:instant", "config": {"apiBaseUrl": url, "apiKey": "none"}}
        test = {"assert": [{"type": "llm-rubric", "value": CRITERION, "provider": grader}]}
        config = {"prompts": ["Pay"], "providers": ["exec: ./actor.sh"], "tests": [test]}
        (rig.folder / "promptfooconfig.json").write_text(json.dumps(config))
        write_stories(rig, 1)
        story = [BINARIES / "setpiece", "story"]
        for runs in [10, 100, 1000]:
            measure(f"command_{runs}.setpiece", *story, "run", "--actor", "./actor.sh", "-j4", "--runs", runs)
            measure(f"command_{runs}.promptfoo", "promptfoo", "eval", "--no-cache", "--no-table", "--repeat", runs)
        for runs in [100, 1000]:
            measure(f"on_instances_{runs}", *story, "run", "--scenario", "standard", "--runs", runs)
        for count in [100, 1000]:
            write_stories(rig, count)
            measure(f"check_{count}", *story, "check")
            measure(f"catalog_{count}", *story, "run", "--actor", "./actor.sh", "-j4", "--runs", 1)
    return figures
