"""The page's routes. None of them takes a path, so only the audit's own rows can be served."""

from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, NonNegativeInt, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route

from lnltk.auditing.findings.ranking import COMMON_REASONS
from lnltk.auditing.report.cards import THUMBNAIL_SIDE, picture
from lnltk.auditing.report.templates import render
from lnltk.auditing.server import views
from lnltk.auditing.server.actions import Actions, Copying, Order, Undoing, free_name, row_of
from lnltk.auditing.server.browsing import Filter, matching_rows
from lnltk.auditing.server.session import ReviewSession
from lnltk.errors import InputError, RunError

Asked = TypeVar("Asked", bound=BaseModel)

_AHEAD, _PAGE_ROWS, _LARGE_SIDE, _SHOWN_PAIRS = 6, 48, 1280, 12
_DIGITS = tuple("1234567890")
_SCRIPTS = ("review", "link", "single", "grid", "picker", "finish")
_STATIC = {
    "page.css": ("report", "text/css"),
    "review.css": ("server", "text/css"),
    **{f"{name}.js": ("server/scripts", "text/javascript") for name in _SCRIPTS},
}


class Queue(BaseModel):
    name: Literal["drawn", "flagged", "chosen"]
    have: list[str] = []  # keys that need not be sent in full again
    chosen: str = ""


class Page(BaseModel):
    filter: Filter
    number: NonNegativeInt = 0


class Polling(BaseModel):
    wants_refit: bool = False


class Site:
    def __init__(self, session: ReviewSession) -> None:
        self._session = session

    def page(self, request: Request) -> Response:
        audit = self._session.fit.audit
        name = (audit.source or self._session.folder).resolve().name
        classes, has_held_out = audit.rows.dataset.classes, audit.rows.lists_held_out
        values = {"source": name, "classes": classes, "has_held_out": has_held_out}
        is_tags = audit.rows.dataset.annotation.is_tags
        reasons = (*self._session.fit.assessments[0].own_reasons, *COMMON_REASONS)
        keys = [] if is_tags else _class_keys(classes)
        html = render("review.html", is_tags=is_tags, reasons=reasons, keys=keys, **values)
        return HTMLResponse(html)

    def image(self, request: Request) -> Response:
        fit = self._session.fit
        row = row_of(fit, request.path_params["key"], or_duplicate=True)
        images = fit.audit.rows.dataset.images
        if row is None or images is None:
            return Response(status_code=404)
        side = _LARGE_SIDE if "large" in request.query_params else THUMBNAIL_SIDE
        encoded, media_type = picture(images, row, side)
        return Response(encoded, media_type=media_type)

    def state(self, asked: Polling) -> dict[str, Any]:
        with self._session.current():
            if asked.wants_refit:
                self._session.refit_soon()
        return {}

    def queue(self, asked: Queue) -> dict[str, Any]:
        with self._session.current() as fit:
            state = self._session.store.state
        if asked.name == "drawn":
            rows = state.pending
        elif asked.name == "flagged":
            rows = matching_rows(fit, state, Filter(show="flagged")).tolist()
        else:
            rows = [row for row in [row_of(fit, asked.chosen)] if row is not None]
        keys = {row: views.key_of(fit, row) for row in rows[:_AHEAD]}
        sent = [
            {"key": key} if key in asked.have else views.large(fit, state, row)
            for row, key in keys.items()
        ]
        return {"rows": sent, "total": len(rows)}

    def grid(self, asked: Page) -> dict[str, Any]:
        with self._session.current() as fit:
            state = self._session.store.state
        rows = matching_rows(fit, state, asked.filter)
        pages = max(-(-len(rows) // _PAGE_ROWS), 1)
        number = min(asked.number, pages - 1)
        listed = rows[number * _PAGE_ROWS :][:_PAGE_ROWS].tolist()
        items = [views.shown(fit, state, row) for row in listed]
        return {
            "html": render("grid.html", items=items),
            "rows": [item.for_script() for item in items],
            **{"total": len(rows), "number": number, "pages": pages, "fit": fit.number},
        }

    def finish(self, asked: Polling) -> dict[str, Any]:
        if not self._session.is_up_to_date:
            self._session.refit()
        with self._session.current() as fit:
            changes, source = (
                views.changes(fit, self._session.store),
                fit.audit.source,
            )
        exists = source is not None and source.exists()
        html = render(
            "finish.html",
            changes=changes,
            pairs=changes.pairs.most_common(_SHOWN_PAIRS),
            measured=fit.assessments[0].measured,
            name=free_name(source) if source and exists else None,
            is_missing=source is not None and not exists,
            review=self._session.decisions.review_path,
        )
        return {"html": html}

    def endpoint(
        self, kind: type[Asked], work: Callable[[Asked], dict[str, Any]]
    ) -> Callable[[Request], Awaitable[Response]]:
        """JSON in and out. Every answer carries the state, so that the page never lags."""

        def answer(body: bytes) -> Response:
            try:
                found = work(kind.model_validate_json(body))
            except ValidationError as error:
                return JSONResponse({"error": str(error)}, 422)
            except (InputError, RunError) as error:
                return JSONResponse(
                    {"error": str(error)}, 409 if type(error) is InputError else 503
                )
            return JSONResponse(found | {"state": views.progress(self._session)})

        async def respond(request: Request) -> Response:
            return await run_in_threadpool(answer, await request.body())

        return respond


def make_app(session: ReviewSession, token: str) -> Starlette:
    site, actions = Site(session), Actions(session)
    calls = {
        "state": site.endpoint(Polling, site.state),
        "queue": site.endpoint(Queue, site.queue),
        "grid": site.endpoint(Page, site.grid),
        "finish": site.endpoint(Polling, site.finish),
        "decide": site.endpoint(Order, actions.decide),
        "undo": site.endpoint(Undoing, actions.undo),
        "copy": site.endpoint(Copying, actions.write_copy),
    }
    routes = [
        Route("/", site.page),
        Route("/image/{key}", site.image),
        *(Route(f"/{name}", _static(name, *where)) for name, where in _STATIC.items()),
        *(Route(f"/{name}", call, methods=["POST"]) for name, call in calls.items()),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)])


def _class_keys(classes: tuple[str, ...]) -> list[str]:
    """A digit for each of a few classes. A class that is named by a digit has that one."""
    spare = (each for each in _DIGITS if each not in classes)
    return (
        []
        if len(classes) > len(_DIGITS)
        else [each if each in _DIGITS else next(spare) for each in classes]
    )


def _static(name: str, folder: str, media_type: str) -> Callable[[Request], Response]:
    content = files("lnltk.auditing").joinpath(*folder.split("/"), name).read_bytes()
    return lambda request: Response(content, media_type=media_type)
