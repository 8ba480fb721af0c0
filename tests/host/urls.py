"""The demo's routes, and a few with which a test in another process sets things up."""

import json
import uuid

from django.contrib.auth import login, logout
from django.http import JsonResponse
from django.middleware.csrf import get_token
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from rest_framework.authtoken.models import Token

from project.urls import urlpatterns as demo_urlpatterns

from .models import Effect, Member


@csrf_exempt
def create_member(request):
    member = Member.objects.create(email=f"{uuid.uuid4().hex}@example.com", **json.loads(request.body))
    return JsonResponse({"id": member.pk, "token": Token.objects.create(user=member).key})


@csrf_exempt
def change_member(request, key):
    if request.method == "DELETE":
        Member.objects.get(pk=key).delete()
    else:
        Member.objects.filter(pk=key).update(**json.loads(request.body))
    return JsonResponse({})


def sign_in(request, key):
    login(request, Member.objects.get(pk=key))
    return JsonResponse({"csrf": get_token(request)})


def sign_out(request):
    logout(request)
    return JsonResponse({"csrf": get_token(request)})


def effects(request, name):
    return JsonResponse(list(Effect.objects.filter(name=name).values_list("tool_call_id", flat=True)), safe=False)


urlpatterns = [
    *demo_urlpatterns,
    path("test/members", create_member),
    path("test/members/<key>", change_member),
    path("test/members/<key>/sign-in", sign_in),
    path("test/sign-out", sign_out),
    path("test/effects/<name>", effects),
]
