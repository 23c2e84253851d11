"""A stand-in for the W&B server on loopback, which keeps what it is sent.

It answers the real client's GraphQL operations by name. Like the real server, it is the one that
chooses a sweep's points: here, those that a test puts in `points`.
"""

import gzip
import json
import re
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

ENTITY, PROJECT, SWEEP = "linguist", "cgilightning", "sweep123"
_PROJECT = {"id": "project", "name": PROJECT, "entity": {"id": "entity", "name": ENTITY}}


class Logged:
    def __init__(self):
        self.config, self.summary, self.history, self.files = {}, {}, [], {}
        self.name = self.sweep = self.exit_code = None
        self.is_preempting = self.should_stop = False

    def setting(self, key):
        return self.config[key]["value"]


class WandbServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sweep_config, self.points, self.runs = {}, [], defaultdict(Logged)
        self.sweep_configs = {}  # by name
        self.artifact_files = {}  # by ARTIFACT/FILE
        self.upload_seconds = 0
        self._given = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, query, variables):
        operation = re.search(r"(?:query|mutation)\s+(\w+)", query)[1]
        try:
            return {"data": getattr(self, operation)(variables)}
        except (AttributeError, KeyError) as error:
            # The client would retry a dropped connection for ever.
            return {"errors": [{"message": f"the stand-in cannot answer {operation}: {error!r}"}]}

    def Viewer(self, _):
        viewer = {"id": "user", "entity": ENTITY, "username": ENTITY, "flags": "{}"}
        return {"viewer": viewer | {"teams": {"edges": []}}}

    GetViewer = GetDefaultEntity = Viewer

    def ServerFeaturesQuery(self, _):
        return {"serverInfo": {"features": []}}

    def UpsertSweep(self, variables):
        self.sweep_config = yaml.safe_load(variables["config"])
        self.sweep_configs[self.sweep_config["name"]] = self.sweep_config
        return {
            "upsertSweep": {
                "sweep": {"name": SWEEP, "project": _PROJECT},
                "configValidationWarnings": [],
            }
        }

    def SweepWithRuns(self, _):
        config = yaml.safe_dump(self.sweep_config)
        return {
            "project": {
                "sweep": {
                    "id": SWEEP,
                    "name": SWEEP,
                    "config": config,
                    "state": "RUNNING",
                    "runs": {"edges": []},
                }
            }
        }

    def CreateAgent(self, _):
        return {"createAgent": {"agent": {"id": "agent"}}}

    def Heartbeat(self, _):
        commands = []
        while self.points:
            self._given += 1
            args = {key: {"value": value} for key, value in self.points.pop(0).items()}
            commands.append(
                {"type": "run", "run_id": f"point{self._given}", "program": "", "args": args}
            )
        return {"agentHeartbeat": {"agent": {"id": "agent"}, "commands": json.dumps(commands)}}

    def RunResumeStatus(self, _):
        return {"model": _PROJECT | {"bucket": None}}

    def RunStoppedStatus(self, _):
        return {"project": {"run": {"stopped": False}}}

    def RunShouldStop(self, variables):
        run = self.runs[variables["run"]]
        return {"project": {"run": {"stopped": False, "shouldStop": run.should_stop}}}

    def UpsertBucket(self, variables):
        run = self.runs[variables["name"]]
        run.config |= json.loads(variables.get("config") or "{}")
        run.name = variables.get("displayName") or run.name
        run.sweep = variables.get("sweep") or run.sweep
        bucket = {"id": variables["name"], "name": variables["name"], "displayName": run.name}
        return {"upsertBucket": {"bucket": bucket | {"project": _PROJECT, "sweepName": run.sweep}}}

    def CreateRunFiles(self, variables):
        files = [
            {"name": name, "uploadUrl": f"{self.url}/{variables['run']}/{name}"}
            for name in variables["files"]
        ]
        return {"createRunFiles": {"runID": variables["run"], "uploadHeaders": [], "files": files}}

    def ArtifactType(self, _):
        return {"project": {"artifact": None}}

    def CreateArtifact(self, variables):
        name = variables["input"]["artifactCollectionName"]
        artifact = {"id": name, "state": "PENDING", "artifactSequence": {"latestArtifact": None}}
        return {"createArtifact": {"artifact": artifact}}

    def CreateArtifactManifest(self, variables):
        file = self._upload(variables["artifactID"], "manifest")
        return {"createArtifactManifest": {"artifactManifest": {"id": "manifest", "file": file}}}

    def CreateArtifactFiles(self, variables):
        nodes = [
            self._upload(file["artifactID"], file["name"]) | {"artifact": {"id": "artifact"}}
            for file in variables["input"]["artifactFiles"]
        ]
        return {"createArtifactFiles": {"files": {"edges": [{"node": node} for node in nodes]}}}

    def CommitArtifact(self, variables):
        return {"commitArtifact": {"artifact": {"id": variables["artifactID"], "digest": ""}}}

    def _upload(self, artifact, name):
        return {"uploadUrl": f"{self.url}/artifacts/{artifact}/{name}", "uploadHeaders": []}

    def GetSweep(self, variables):
        known = variables["name"] == SWEEP
        return self.SweepWithRuns(variables) if known else {"project": {"sweep": None}}

    def Runs(self, _):
        nodes = [self._node(name) for name, run in self.runs.items() if run.sweep == SWEEP]
        edges = [{"node": node, "cursor": node["name"]} for node in nodes]
        runs = {"edges": edges, "pageInfo": {"endCursor": None, "hasNextPage": False}}
        return {"project": {"runCount": len(edges), "readOnly": False, "runs": runs}}

    def Run(self, variables):
        return {"project": {"run": self._node(variables["name"])}}

    def RunFullHistory(self, variables):
        rows = self.runs[variables["name"]].history
        return {"project": {"run": {"history": list(map(json.dumps, rows))}}}

    def _node(self, name):
        run = self.runs[name]
        return {
            "id": name,
            "name": name,
            "displayName": run.name,
            "sweepName": run.sweep,
            "state": "finished" if run.exit_code == 0 else "crashed",
            "config": json.dumps(run.config),
            "summaryMetrics": json.dumps(run.summary),
            "systemMetrics": "{}",
        }

    def stream(self, name, message):
        run, files = self.runs[name], message.get("files") or {}
        run.history += map(json.loads, files.get("wandb-history.jsonl", {}).get("content", []))
        for line in files.get("wandb-summary.json", {}).get("content", []):
            run.summary = json.loads(line)
        run.is_preempting |= message.get("preempting", False)
        run.exit_code = message.get("exitcode", run.exit_code)
        return {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self._body())
        if self.path.endswith("/file_stream"):
            self._send(self.server.stream(self.path.split("/")[-2], message))
        else:
            self._send(self.server.answer(message["query"], message.get("variables") or {}))

    def do_PUT(self):
        run, _, name = self.path[1:].partition("/")
        files = self.server.artifact_files if run == "artifacts" else self.server.runs[run].files
        files[name] = self._body()
        time.sleep(self.server.upload_seconds)
        self._send({})

    def _body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def _send(self, answer):
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
