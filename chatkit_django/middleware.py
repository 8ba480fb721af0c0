from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.utils.decorators import sync_only_middleware

GetResponse = Callable[[HttpRequest], HttpResponseBase]


@sync_only_middleware
def single_thread(get_response: GetResponse) -> GetResponse:
    """Optional, and last in MIDDLEWARE: it makes Django run the middleware above it in one trip to a thread.

    Under ASGI each of Django's own middleware otherwise makes a trip for the request and another for the response.
    """
    return lambda request: get_response(request)
