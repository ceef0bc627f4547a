"""Stand-ins for Databricks and SageMaker on loopback. Each keeps its service's documented rules, and checks who calls.

Runs and experiments are passed on to a real MLflow.
"""

import hashlib
import hmac
import json
import posixpath
import re
import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl, quote

import requests
from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server


class RefusalError(Exception):
    pass


def require(holds, message, status=400, code="INVALID_PARAMETER_VALUE"):
    if not holds:
        raise RefusalError(status, {"error_code": code, "message": message})


def found(thing, name):
    require(thing is not None, f"{name} does not exist.", 404, "RESOURCE_DOES_NOT_EXIST")
    return thing


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Front:
    def __init__(self, upstream):
        self.upstream, self.callers = upstream, set()

    def forward(self, request):
        url, kind = f"{self.upstream}{request.full_path}", {"Content-Type": request.content_type}
        answer = requests.request(request.method, url, data=request.get_data(), headers=kind)
        return Response(answer.content, answer.status_code)

    @contextmanager
    def serving(self):
        @Request.application
        def application(request):
            request.get_data()
            try:
                answer = self.answer(request)
            except RefusalError as refusal:
                return Response(json.dumps(refusal.args[1]), refusal.args[0])
            return answer if isinstance(answer, Response) else Response(json.dumps(answer))

        server = make_server("127.0.0.1", 0, application, threaded=True, request_handler=Quiet)
        self.url = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield self
        finally:
            server.shutdown()


class Databricks(Front):
    """With a `bucket`, Unity Catalog lends keys to it. Without one, versions' files go through the Files API."""

    TOKEN, PRINCIPAL = "dapi-of-the-connection", ("principal", "dose-of-the-connection")

    def __init__(self, upstream, bucket=None):
        super().__init__(upstream)
        self.bucket, self.models, self.files = bucket, {}, {}
        self.governed_tags = set()
        self.indexed_until = float("inf")
        """Searches miss the runs that began later."""

    def answer(self, request):
        path, said = request.path, request.headers.get("Authorization")
        if path.startswith("/signed/"):
            require(said is None, "A signed link takes no other credentials.")
            return self.file(request, path.removeprefix("/signed"))
        if path == "/oidc/v1/token":
            login = request.authorization and (request.authorization.username, request.authorization.password)
            require(login == self.PRINCIPAL, "Client authentication failed.", 401)
            require(request.form.to_dict() == {"grant_type": "client_credentials", "scope": "all-apis"}, "Bad grant.")
            return {"access_token": "granted", "token_type": "Bearer", "expires_in": 3600}
        self.callers.add(said)
        require(said in (f"Bearer {self.TOKEN}", "Bearer granted"), "Invalid access token.", 403, "PERMISSION_DENIED")

        fields = request.args.to_dict() | (request.get_json(silent=True) or {})
        call = path.removeprefix("/api/2.0/").removeprefix("mlflow/")
        if call.startswith("fs/files/"):
            return self.file(request, call.removeprefix("fs/files"))
        if call.startswith("fs/directories/"):
            entries = found(self.listing(call.removeprefix("fs/directories")) or None, "The folder")
            start = int(fields.get("page_token", 0))
            more = {"next_page_token": str(start + 2)} if entries[start + 2 :] else {}
            return {
                "contents": [{"name": name, "is_directory": is_dir} for name, is_dir in entries[start:][:2]],
                **more,
            }
        if call.startswith("unity-catalog/"):
            return self.catalog(call.removeprefix("unity-catalog/"), fields, request.method)
        return self.tracking(call, fields, request)

    def file(self, request, path):
        if request.method == "PUT":
            self.files[path] = request.get_data()
            return Response(status=204)
        return Response(found(self.files.get(path), "The file"))

    def listing(self, folder):
        inside = (path.removeprefix(f"{folder}/") for path in list(self.files) if path.startswith(f"{folder}/"))
        return sorted({(path.split("/")[0], "/" in path) for path in inside})

    def tracking(self, call, fields, request):
        run, path = fields.get("run_id"), fields.get("path", "")
        if call.startswith("artifacts/credentials-for-"):
            paths = request.args.getlist("path") or path
            links = [{"signed_uri": f"{self.url}/signed/{run}/{each}", "type": "AWS_PRESIGNED_URL"} for each in paths]
            return {"credential_infos": links}
        if call == "artifacts/list":
            entries = self.listing(f"/{run}/{path}".rstrip("/"))
            return {"files": [{"path": posixpath.join(path, name), "is_dir": is_dir} for name, is_dir in entries]}
        if call == "model-versions/list-artifacts":
            entries = self.listing(f"/{fields['name']}/{fields['version']}/{path}".rstrip("/"))
            return {"files": [{"path": posixpath.join(path, name), "is_dir": is_dir} for name, is_dir in entries]}
        if call == "model-versions/get-signed-download-uri":
            return {"signed_uri": f"{self.url}/signed/{fields['name']}/{fields['version']}/{path}"}
        require(not call.startswith("mlflow-artifacts"), "No such API.", 404, "ENDPOINT_NOT_FOUND")
        require(not call.startswith("registered-models"), "The legacy registry is disabled.", 403, "PERMISSION_DENIED")
        if call == "experiments/create":
            require(re.fullmatch("/ml/[^/]+", fields["name"]), "An experiment name must be an absolute path.")
        require(len(fields.get("params", ())) <= 100 and len(fields.get("metrics", ())) <= 1000, "Too large a batch.")

        answer = self.forward(request)
        managed = rb"mlflow-artifacts:/(?=\d)"
        answer.data = re.sub(managed, b"dbfs:/databricks/mlflow-tracking/", answer.data)
        if call == "runs/search" and answer.status_code == 200:
            page = json.loads(answer.data)
            indexed = [run for run in page.get("runs", ()) if run["info"]["start_time"] < self.indexed_until * 1000]
            return page | {"runs": indexed}
        return answer

    def catalog(self, call, fields, method):
        if call.endswith("repository-enabled"):
            return {"is_databricks_sdk_models_artifact_repository_enabled": not self.bucket}
        if call == "registered-models/search":
            bare = [{key: model[key] for key in ("name", "creation_timestamp")} for model in self.models.values()]
            return {"registered_models": bare}
        name = fields.get("name", "").lower() or re.fullmatch("name ?= ?'(.*)'", fields["filter"])[1].lower()
        require(re.fullmatch(r"[^ ./]+\.[^ ./]+\.[^ ./]+", name), "Please specify all three levels of the model.")
        if call == "registered-models/create":
            require(name not in self.models, "The model already exists.", 400, "RESOURCE_ALREADY_EXISTS")
            self.models[name] = dict(name=name, creation_timestamp=time.time_ns() // 10**6, tags=[], aliases=[], all=[])
        model = found(self.models.get(name), f"The model {name}")
        if call == "model-versions/create":
            number = str(len(model["all"]) + 1)
            place = f"s3://{self.bucket}/{name}/{number}"
            model["all"].append(dict(name=name, version=number, status="PENDING_REGISTRATION", tags=[]))
            model["all"][-1] |= {"storage_location": place, "source": fields["source"]}
            for tag in fields.get("tags", ()):
                self.tag(model["all"][-1], tag)
            return {"model_version": model["all"][-1]}
        if call == "model-versions/search":
            return {"model_versions": [version | {"tags": []} for version in model["all"]]}
        versions = {version["version"]: version for version in model["all"]}
        version = found(versions.get(fields["version"]), "The version") if "version" in fields else None
        if call == "registered-models/alias":
            alias = fields["alias"].lower()
            model["aliases"] = [each for each in model["aliases"] if each["alias"] != alias]
            model["aliases"] += [{"alias": alias, "version": fields["version"]}] if method == "POST" else []
        elif call.endswith("set-tag"):
            self.tag(version or model, fields)
        elif call.endswith("finalize"):
            version["status"] = "READY"
        elif call.endswith("get-download-uri"):
            return {"artifact_uri": version["storage_location"]}
        elif call.endswith("temporary-credentials"):
            keys = {"access_key_id": "lent", "secret_access_key": "lent", "session_token": "lent"}
            return {"credentials": {"aws_temp_credentials": keys}}
        return {"registered_model": model, "model_version": version or {}}

    def tag(self, owner, tag):
        key, value = tag["key"], tag.get("value", "")
        require(not re.search(r"[.,\-=/:]", key), "The tag's key has a reserved character.")
        require(value == value.strip() and len(value) <= 256, "The tag's value is too long, or has a space at an end.")
        require(key not in self.governed_tags, "A tag policy forbids this.", 403, "PERMISSION_DENIED")
        owner["tags"] = [*(each for each in owner["tags"] if each["key"] != key), {"key": key, "value": value}]


class SageMaker(Front):
    """Checks Signature Version 4 as AWS's reference describes it, with no code of botocore's."""

    def __init__(self, upstream, arn, header, service, secrets):
        super().__init__(upstream)
        self.arn, self.header, self.service, self.secrets = arn, header, service, secrets

    def answer(self, request):
        form = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        signed = re.fullmatch(form, request.headers.get("Authorization", ""))
        require(signed and request.headers.get(self.header) == self.arn, "Missing Authentication Token", 403)
        key, scope, names, signature = signed.groups()
        self.callers.add(key)
        moment = request.headers["X-Amz-Date"]
        require(scope == f"{moment[:8]}/{self.arn.split(':')[3]}/{self.service}/aws4_request", "Wrong scope.", 403)
        query = sorted((quote(name, ""), quote(value, "")) for name, value in parse_qsl(request.query_string.decode()))
        canonical = [
            request.method,
            quote(quote(request.path)),
            "&".join(map("=".join, query)),
            "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";")),
            names,
            hashlib.sha256(request.get_data()).hexdigest(),
        ]
        text = f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{hashlib.sha256(chr(10).join(canonical).encode()).hexdigest()}"
        digest = f"AWS4{self.secrets(key)}".encode()
        for part in (*scope.split("/"), text):
            digest = hmac.digest(digest, part.encode(), "sha256")
        require(signature == digest.hex(), "The signature does not match.", 403)
        return self.forward(request)
