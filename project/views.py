from datetime import timedelta

from django.contrib.auth import get_user_model, login
from django.core import signing
from django.http import HttpRequest, HttpResponse, HttpResponseForbidden
from django.shortcuts import get_object_or_404, redirect, render

signer = signing.TimestampSigner(salt="project.sign-in")


def home(request: HttpRequest) -> HttpResponse:
    return render(request, "home.html", {"suggestions": ["Where is order 1042?", "Refund 20 on order 1042", "Help"]})


def sign_in(request: HttpRequest, signature: str) -> HttpResponse:
    """Sign in by the link that the demo prints, so that it needs no password."""
    try:
        key = signer.unsign(signature, max_age=timedelta(days=1))
    except signing.BadSignature:
        return HttpResponseForbidden("This link is wrong or has expired. Start the demo again for a new one.")
    login(request, get_object_or_404(get_user_model(), pk=key))
    return redirect("home")
