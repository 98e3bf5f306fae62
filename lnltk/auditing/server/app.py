"""The page's routes. None of them takes a path, so only the audit's own rows can be served."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from importlib.resources import files
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from lnltk.auditing.report.cards import THUMBNAIL_SIDE, picture
from lnltk.auditing.server.answers import Answer, Named, answer, undo
from lnltk.auditing.server.finishing import Copying, Finishing
from lnltk.auditing.server.session import ReviewSession
from lnltk.auditing.server.sweeps import Confirmation, Selection, Sweeps
from lnltk.auditing.server.upkeep import Upkeep
from lnltk.auditing.server.views import Page, Queue, Sheet, Views
from lnltk.errors import InputError, RunError

Asked = TypeVar("Asked", bound=BaseModel)

_LARGE_SIDE = 1280
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript"}


class Nothing(BaseModel):
    pass


def make_app(session: ReviewSession, upkeep: Upkeep, token: str) -> Starlette:
    finishing, sweeps = Finishing(session, upkeep.renewal), Sweeps(session)
    views = Views(session, upkeep, finishing)
    calls = {
        "state": _endpoint(views, Nothing, lambda _: None),
        "queue": _endpoint(views, Queue, views.queue),
        "grid": _endpoint(views, Page, views.grid),
        "sheet": _endpoint(views, Sheet, views.sheet),
        "answer": _endpoint(views, Answer, partial(answer, session)),
        "undo": _endpoint(views, Named, partial(undo, session)),
        "preview": _endpoint(views, Selection, sweeps.preview),
        "sweep": _endpoint(views, Confirmation, sweeps.confirm),
        "copy": _endpoint(views, Copying, finishing.write),
        "renew": _endpoint(views, Nothing, lambda _: upkeep.renewal.start()),
    }
    routes = [
        Route("/", lambda _: HTMLResponse(views.page())),
        Route("/image/{key}", partial(_image, session)),
        *_static_routes(),
        *(Route(f"/{name}", call, methods=["POST"]) for name, call in calls.items()),
    ]
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        exception_handlers=dict.fromkeys((InputError, RunError, ClientDisconnect), _unavailable),
    )


def _endpoint(
    views: Views, kind: type[Asked], work: Callable[[Asked], dict[str, Any] | None]
) -> Callable[[Request], Awaitable[Response]]:
    """JSON in and out. A refusal is final, and any other failure is worth trying again."""

    def respond(body: bytes) -> Response:
        try:
            found = work(kind.model_validate_json(body))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "request"
            return JSONResponse({"error": f"The {where} cannot be read. {first['msg']}."}, 422)
        except InputError as error:
            return JSONResponse({"error": str(error)}, 409)
        except (RunError, OSError) as error:
            return JSONResponse({"error": str(error)}, 503)
        return JSONResponse((found or {}) | {"state": views.state()})

    async def in_thread(request: Request) -> Response:
        return await run_in_threadpool(respond, await request.body())

    return in_thread


def _unavailable(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 503)


def _image(session: ReviewSession, request: Request) -> Response:
    audit = session.fit.audit
    row = audit.row_of(request.path_params["key"], or_duplicate=True)
    if row is None or (images := audit.rows.dataset.images) is None:
        return Response(status_code=404)
    side = _LARGE_SIDE if "large" in request.query_params else THUMBNAIL_SIDE
    encoded, media_type = picture(images, row, side)
    return Response(encoded, media_type=media_type)


def _static_routes() -> Iterator[Route]:
    package = files("lnltk.auditing")
    folders = (package / "server" / each for each in ("scripts", "styles"))
    for file in (package / "report" / "page.css", *(f for each in folders for f in each.iterdir())):
        if media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            yield Route(f"/{file.name}", partial(_constant, file.read_bytes(), media_type))


def _constant(content: bytes, media_type: str, request: Request) -> Response:
    return Response(content, media_type=media_type)
