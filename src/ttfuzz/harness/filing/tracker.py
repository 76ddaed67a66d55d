"""One repository's issues on GitHub. The token stays in here: no text that leaves has it."""

import ipaddress
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

import github
import urllib3

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.history.bugs import Issue

LABEL = "ttfuzz"
_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
# GitHub asks for a second between writes, which also keeps under its 80 a minute.
SECONDS_BETWEEN_WRITES = 1.0
_LONGEST_WAIT = 300


class Posted(NamedTuple):
    number: int
    url: str
    body: str

    def as_issue(self, repository: str, night: str) -> Issue:
        return Issue(repository=repository, number=self.number, url=self.url, night=night)


class _WhenToldTo(urllib3.Retry):
    """Only what was turned away is sent again: a write with no answer may have been made."""

    RETRY_AFTER_STATUS_CODES = frozenset({403, 429})

    def get_retry_after(self, response: urllib3.BaseHTTPResponse) -> float | None:
        if ((seconds := super().get_retry_after(response)) or 0) > _LONGEST_WAIT:
            raise SetupError(f"GitHub asks for a pause of {seconds:.0f} s. The next call goes on.")
        return seconds


class Tracker:
    def __init__(self, repository: str) -> None:
        self._token = next(filter(None, map(os.environ.get, _TOKENS)), "").strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise SetupError(
                f"Filing needs a token that may write issues, in {' or '.join(_TOKENS)}."
            )
        address = (os.environ.get("GITHUB_API_URL") or github.Consts.DEFAULT_BASE_URL).rstrip("/")
        if not keeps_secrets(address):
            raise SetupError("GITHUB_API_URL must begin with https://, or the token would show.")
        client = github.Github(
            auth=github.Auth.Token(self._token),
            base_url=address,
            per_page=100,
            retry=_WhenToldTo(3, read=0, other=0, allowed_methods=None, raise_on_status=False),
            seconds_between_requests=None,
            seconds_between_writes=SECONDS_BETWEEN_WRITES,
            lazy=True,
        )
        self._repository = client.get_repo(repository)

    def issues(self, since: datetime) -> list[Posted]:
        """Ours of any age, and all recent ones: GitHub drops the label of one who may not push.

        A search would be shorter, but lags behind what was just filed.
        """
        with self._asking():
            labelled = self._repository.get_issues(state="all", labels=[LABEL])
            found = chain(labelled, self._repository.get_issues(state="all", since=since))
            return [Posted(each.number, each.html_url, each.body) for each in found]

    def open(self, title: str, body: str) -> Posted:
        with self._asking():
            made = self._repository.create_issue(
                self._hiding(title), self._hiding(body), labels=[LABEL]
            )
            return Posted(made.number, made.html_url, body)

    def comment_once(
        self, number: int, text: str, mark: str
    ) -> Literal["said", "needless", "refused"]:
        """It is needless if it has been said, or the issue was deleted. A locked one refuses."""
        with self._asking():
            try:
                issue = self._repository.get_issue(number)
                if any(mark in each.body for each in issue.get_comments()):
                    return "needless"
                issue.create_comment(self._hiding(text))
            except github.GithubException as error:
                headers = error.headers or {}
                is_limit = "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0"
                is_limit |= isinstance(error, github.RateLimitExceededException)
                if is_limit or error.status not in (403, 404, 410):
                    raise
                return "needless" if error.status == 410 else "refused"
        return "said"

    def _hiding(self, text: str) -> str:
        return text.replace(self._token, "***")

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except SetupError:
            raise
        # Whatever the client raises may quote the request.
        except Exception as error:
            said = self._hiding(str(error))[:500]
            raise SetupError(
                f"GitHub: {said}", "What was filed is recorded. The next call goes on."
            ) from None


def keeps_secrets(address: str) -> bool:
    with suppress(ValueError):
        url = urlsplit(address)
        if url.scheme == "http" and url.hostname != "localhost":
            return ipaddress.ip_address(url.hostname or "").is_loopback
        return url.scheme in ("http", "https")
    return False
