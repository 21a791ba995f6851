"""The page's routes, and what keeps other sites away from them."""

import mimetypes
import threading
from typing import Annotated, Any

import flask
import pydantic
from werkzeug.exceptions import Forbidden, HTTPException, UnsupportedMediaType

from muzero_jax.core.errors import NonFiniteError, UsageError
from muzero_jax.play.web.answers import Json
from muzero_jax.play.web.curves import curves_of
from muzero_jax.play.web.served import Served

MOST_BYTES = 2**16  # of a request
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Number = Annotated[int, pydantic.Field(ge=0, lt=2**31)]


class _Body(pydantic.BaseModel, strict=True, extra="forbid"):
    pass


class _Position(_Body):
    moves: list[Number]


class _Move(_Position):
    simulations: Number
    iteration: Number


class _Episode(_Body):
    seed: Number
    replaces: str | None = None


class _Step(_Body):
    token: str
    simulations: Number
    iteration: Number


def make_app(served: Served) -> flask.Flask:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    app, turn = flask.Flask(__name__), threading.Lock()
    # A site that points its own name at 127.0.0.1 still sends that name.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=MOST_BYTES)

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/api/curves")
    def curves() -> Json:
        return curves_of(served.folder)

    @app.post("/api/agent")
    def agent() -> Json:
        _read(_Body)
        with turn:
            return served.describe()

    @app.post("/api/position")
    def position() -> Json:
        body = _read(_Position)
        with turn:
            return served.games().position(body.moves)

    @app.post("/api/move")
    def move() -> Json:
        body = _read(_Move)
        with turn:
            return served.games(body.iteration).move(body.moves, body.simulations)

    @app.post("/api/episode")
    def episode() -> Json:
        body = _read(_Episode)
        with turn:
            return served.episodes().start(body.seed, body.replaces)

    @app.post("/api/step")
    def step() -> Json:
        body = _read(_Step)
        with turn:
            return served.episodes(body.iteration).step(body.token, body.simulations)

    @app.after_request
    def guard(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(UsageError)
    @app.errorhandler(NonFiniteError)
    def explain(error: Exception) -> Any:
        return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Any:
        return {"error": error.description}, error.code

    return app


def _read[B: _Body](kind: type[B]) -> B:
    request = flask.request
    if request.origin not in (None, f"http://{request.host}"):
        raise Forbidden("Only the page itself may ask that.")
    # No form can send JSON, and a script elsewhere would need a permission that is never given.
    if not request.is_json:
        raise UnsupportedMediaType("Send application/json.")
    try:
        return kind.model_validate_json(request.get_data())
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))[:40] or "The request"
        raise UsageError(f"{where}: {first['msg']}.") from None
