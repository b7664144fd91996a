"""The manual's server, run as it is printed, on a loopback port."""

import http.client
import json
import re
import socket
import threading
from pathlib import Path

import pytest
import uvicorn
from samples import shop

pytestmark = pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning")

PAGE = (Path(__file__).parents[2] / "docs/serve.md").read_text()
RECIPE = re.search(r"^# server\.py\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)[1]
NEW, _ = shop(3, seed=1)
ROWS = NEW.to_dict("records")


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.fixture
def model(fitted):
    return fitted("survival")


@pytest.fixture
def post(model, folder):
    model.save("model.mv")
    names = {}
    exec(RECIPE, names)
    server = uvicorn.Server(uvicorn.Config(names["app"], log_config=None, ws="none"))

    def post(body):
        connection = http.client.HTTPConnection(*listener.getsockname(), timeout=60)
        connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        content = response.read()
        connection.close()
        assert response.status < 500, body
        return response.status, json.loads(content, parse_constant=refuse)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        yield post
        server.should_exit = True
        thread.join()


def test_it_answers_as_the_model_does_with_null_for_a_missing_view(model, post):
    rows = [*ROWS[:2], ROWS[2] | {"review:review": None}]
    status, answers = post(json.dumps(rows))
    assert status == 200
    expected = model.assess(rows).to_frame().iloc[:, 1]
    assert [row[expected.name] for row in answers] == pytest.approx(expected.tolist())
    assert [row["reliability:review"] is None for row in answers] == [False, False, True]


def test_bad_input_gets_a_message(post):
    status, answer = post(json.dumps([ROWS[0] | {"order:price": "dear"}]))
    assert status == 422
    assert "price" in answer["detail"]
    for body in ["[]", '[{"colour": 1}]', '{"order:age": 1}', "[1]", "no JSON"]:
        status, answer = post(body)
        assert status == 422, body
        assert answer["detail"]


def test_no_value_of_a_cell_is_an_error_of_the_server(post):
    for value in [[1, 2], {"a": 1}, True, "", 1e308, 10**400]:
        for column in NEW:
            status, _ = post(json.dumps([ROWS[0] | {column: value}]))
            assert status in (200, 422)
