import html
import re
import uuid

import pytest
from django.contrib.auth.models import Permission
from django.test import Client

from tests.host.models import Member

ROOT = "/admin/chatkit_django/"


class Admin(Client):
    def page(self, path, **query):
        response = self.get(ROOT + path, query)
        assert response.status_code == 200
        return response

    def read(self, path, **query):
        """Return a page's text, as a browser would show it."""
        text = re.sub(r"<[^>]*>", " ", self.page(path, **query).content.decode())
        return " ".join(html.unescape(text).split())

    def found(self, path, **query):
        return list(self.page(path, **query).context["cl"].result_list)

    def act(self, path, action, objects, **fields):
        return self.post(ROOT + path, {"action": action, "_selected_action": [each.pk for each in objects], **fields})


def sign_in(*permissions, **fields):
    member = Member.objects.create(email=f"{uuid.uuid4().hex}@staff.example", is_staff=True, **fields)
    member.user_permissions.set(Permission.objects.filter(codename__in=permissions))
    client = Admin()
    client.force_login(member)
    return client


def transcript(session):
    return f"session/{session.pk}/change/"


@pytest.fixture
def staff(chatkit):
    return sign_in(is_superuser=True)


@pytest.fixture
def talk(chatkit):
    """Return a function that holds one turn in a new session."""

    def talk(input, *steps, **options):
        chatkit.session = None
        chatkit.model.will(*steps)
        return chatkit.send(input, **options).run

    return talk
