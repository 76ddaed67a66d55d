"""As much of GitHub's API as `ttfuzz file` uses, on loopback, with GitHub's limits on size."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN, REPOSITORY = "ghs_notARealToken0123456789", "owner/name"
PAGE = 3


class StandIn(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.issues, self.comments, self.requests = list[dict](), dict[int, list](), list[str]()
        # The status and headers for each coming write, and whether it is made all the same.
        self.mishaps: list[tuple[int, dict[str, str], bool]] = []
        self.keeps_labels = True
        self.variables = {"GITHUB_API_URL": self.address, "GH_TOKEN": TOKEN}
        self.variables["GITHUB_REPOSITORY"] = REPOSITORY


class Handler(BaseHTTPRequestHandler):
    server: StandIn

    def do_GET(self) -> None:
        if (items := self._items()) is None:
            return
        query = dict(parse_qsl(urlsplit(self.path).query))
        items = [each for each in items if "labels" not in query or each["labels"]]
        page, headers = int(query.get("page", 1)), {}
        if items[page * PAGE :]:
            rest = f"{urlsplit(self.path).path}?{urlencode(query | {'page': page + 1})}"
            headers["Link"] = f'<{self.server.address}{rest}>; rel="next"'
        self._answer(200, items[(page - 1) * PAGE : page * PAGE], headers)

    def do_POST(self) -> None:
        server, item = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (items := self._items()) is None:
            return
        status, headers, is_made = server.mishaps.pop(0) if server.mishaps else (201, {}, True)
        if len(item["body"]) > 65_536 or len(item.get("title", "")) > 256:
            status, is_made = 422, False
        if is_made:
            items.append(item)
            path = f"{REPOSITORY}/issues/{len(items)}"
            labels = [{"name": name} for name in item.get("labels", ()) if server.keeps_labels]
            item |= {"id": len(items), "number": len(items), "labels": labels}
            item |= {
                "url": f"{server.address}/repos/{path}",
                "html_url": f"https://github.com/{path}",
            }
        # A careless proxy quotes the request.
        self._answer(status, item if status == 201 else {"message": str(self.headers)}, headers)

    def _items(self) -> list | None:
        self.server.requests.append(f"{self.command} {self.path}")
        place = re.fullmatch(
            rf"/repos/{REPOSITORY}/issues(?:/(\d+)/comments)?", urlsplit(self.path).path
        )
        if not self.headers.get("Authorization", "").endswith(f" {TOKEN}"):
            return self._answer(401, {"message": "Bad credentials"}, {})
        if not place:
            return self._answer(404, {"message": "Not Found"}, {})
        return (
            self.server.comments.setdefault(int(place[1]), []) if place[1] else self.server.issues
        )

    def _answer(self, status: int, value: object, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, text in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving() -> Iterator[StandIn]:
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
