"""The pages /docs and /redoc, which show the OpenAPI document.

Their scripts come from the package fastapi-offline, so they need no internet access. All their links are
relative, so they also work behind a proxy that adds a prefix to the path.
"""

from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_redoc_html, get_swagger_ui_html
from fastapi.staticfiles import StaticFiles

DOCUMENT, STATIC = "docs/openapi.json", "docs/static"
# Redoc would fetch its maker's logo.
HEADERS = {"Content-Security-Policy": "img-src 'self' data:; frame-ancestors 'none'"}


def add_reference(app: FastAPI) -> None:
    swagger_page = get_swagger_ui_html(
        openapi_url=DOCUMENT,
        title=app.title,
        swagger_js_url=f"{STATIC}/swagger-ui-bundle.js",
        swagger_css_url=f"{STATIC}/swagger-ui.css",
        swagger_favicon_url="console/icon.svg",
    )
    redoc_page = get_redoc_html(
        openapi_url=DOCUMENT,
        title=app.title,
        redoc_js_url=f"{STATIC}/redoc.standalone.js",
        redoc_favicon_url="console/icon.svg",
        with_google_fonts=False,
    )

    @app.get("/docs", include_in_schema=False)
    async def swagger() -> Response:
        return Response(swagger_page.body, headers=HEADERS, media_type="text/html")

    @app.get("/redoc", include_in_schema=False)
    async def redoc() -> Response:
        return Response(redoc_page.body, headers=HEADERS, media_type="text/html")

    @app.get(f"/{DOCUMENT}", include_in_schema=False)
    async def document() -> dict[str, Any]:
        """Return the OpenAPI document with a relative server, so that "Try it out" keeps the prefix."""
        return app.openapi() | {"servers": [{"url": ".."}]}

    app.mount(f"/{STATIC}", StaticFiles(packages=[("fastapi_offline", "static")]))
