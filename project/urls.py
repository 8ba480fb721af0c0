from django.contrib import admin
from django.contrib.staticfiles.views import serve
from django.urls import include, path

from . import views

urlpatterns = [
    path("api/chat/", include("chatkit_django.urls")),
    path("", views.home, name="home"),
    path("sign-in/<str:signature>", views.sign_in, name="sign-in"),
    path("admin/", admin.site.urls),
    # The demo has no web server in front of it.
    path("static/<path:path>", serve, {"insecure": True}),
]
