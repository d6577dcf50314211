"""The page's HTTP route. It bypasses Gradio's queue, which adds polling and a second request."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.routing import Route

from stackgan.demo.scheduler import RequestScheduler
from stackgan.demo.schemas import DemoResponse, ImagesRequest, NoImagesResponse
from stackgan.errors import InputError

# Under Gradio's own prefix, so that the route works with every root path that Gradio's do.
IMAGES_PATH = "/gradio_api/demo/images"
MAX_BODY_BYTES = 65_536


async def _handle_invalid_input(request: Request, error: Exception) -> Response:
    message = str(error) if isinstance(error, InputError) else "Please check the settings."
    return JSONResponse(NoImagesResponse(status="invalid", message=message).model_dump(), 422)


def create_routes(scheduler: RequestScheduler) -> list[Route]:
    """Return the routes to add to Gradio's app, backed by `scheduler`."""
    api = FastAPI(openapi_url=None, max_body_size=MAX_BODY_BYTES)

    @api.post(IMAGES_PATH)
    async def generate_images(body: ImagesRequest, response: Response) -> DemoResponse:
        result = await scheduler.run_request(body)
        if result.status == "busy":
            response.status_code = 503
        return result

    for error_type in InputError, RequestValidationError:
        api.add_exception_handler(error_type, _handle_invalid_input)
    return [Route(IMAGES_PATH, api, methods=["POST"])]
