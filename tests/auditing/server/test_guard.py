"""Nobody but the page at the printed address gets in, and it gets only the audit's rows."""

import json
import os
import re
import socket
from pathlib import Path

import pytest

from lnltk import InputError, review
from tests.pages import press

pytestmark = pytest.mark.usefixtures("truth")


def test_the_token_the_host_and_the_origin_are_all_needed(serve, on_file):
    server = serve()
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", server.address)
    assert serve().address[-33:] != server.address[-33:]
    row = server.call("queue", name="check")["rows"][0]
    order = json.dumps({"step": "1", "action": "drop", "key": row["key"], "was": 0}).encode()
    decide, port = server.address + "answer", server.origin.rpartition(":")[2]
    refused = [
        server.request(server.origin + "/"),
        server.request(server.address[:-2] + "/"),
        server.request(server.origin + "/%C3%A9/"),
        server.request(server.origin + "/answer", order, Origin=server.origin),
        server.request(server.address, Host=f"other.test:{port}"),
        server.request(
            decide, order, Host=f"other.test:{port}", Origin=f"http://other.test:{port}"
        ),
        server.request(decide, order, Origin="http://other.test"),
        server.request(decide, order, Origin="null"),
        server.request(decide, order),
    ]
    assert [status for status, _ in refused] == [403] * len(refused)
    assert on_file() == {}
    assert server.request(decide, order, Origin=server.origin)[0] == 200
    assert on_file() == {row["id"]: "drop"}


def test_the_address_is_remembered_in_private_and_not_for_long(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (first := serve()).stop()
    (record,) = (tmp_path / "state/lnltk/review").iterdir()
    assert os.name == "nt" or record.stat().st_mode & 0o077 == 0
    token = first.address.split("/")[-2].encode()
    assert not any(token in each.read_bytes() for each in Path("out").iterdir())
    os.utime(record, (0, 0))
    assert token.decode() not in serve().address


def test_it_serves_no_file_and_writes_only_beside_the_source(serve):
    server = serve()
    for path in ("review.csv", "data.h5", "image/..%2F..%2Ft.csv", "image/0-0", "review.html"):
        assert server.request(server.address + path)[0] == 404
    Path("sub").mkdir()
    preview = re.search(r'data-preview="(.*?)"', server.call("sheet", name="finish")["html"])[1]
    for name in ("sub/copy.csv", "..", "t.csv", "a\0.csv", "a" * 300 + ".csv"):
        asked = json.dumps({"name": name, "accept_flags": False, "preview": preview}).encode()
        assert server.request(server.address + "copy", asked, Origin=server.origin)[0] == 409
    for asked in (b"{", b'{"action": "burn"}', b'{"action": "drop", "key": 3}'):
        assert server.request(server.address + "answer", asked, Origin=server.origin)[0] == 422
    assert sorted(path.name for path in Path().rglob("*.csv")) == ["review.csv", "t.csv"]


def test_the_browser_runs_nothing_but_the_pages_own_scripts(serve, tab):
    page = tab(serve())
    press(page, "k")
    ran = page.evaluate(
        """() => new Promise((resolve) => {
            addEventListener("securitypolicyviolation", () => resolve(window.ran ?? false));
            document.body.innerHTML = '<img src="data:," onerror="ran = true">';
            setTimeout(() => resolve("no policy"), 5000);
        })"""
    )
    assert ran is False


def test_it_listens_on_the_loopback_address_alone(tmp_path, monkeypatch):
    bound = []
    monkeypatch.setattr(
        "uvicorn.Server.run", lambda _, sockets: bound.append(sockets[0].getsockname()[0])
    )
    review(tmp_path / "out", browser=False)
    assert bound == ["127.0.0.1"]
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="port="):
        review(tmp_path / "out", port=taken.getsockname()[1])
    with pytest.raises(InputError, match="not an audit's folder"):
        review(tmp_path)
