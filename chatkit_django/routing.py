from django.urls import re_path

from .api.socket import application

websocket_urlpatterns = [re_path(r"^ws/chat/?$", application)]  # type: ignore[arg-type]
