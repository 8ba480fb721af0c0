import uuid

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import PermissionsMixin
from django.db import models


class Member(AbstractBaseUser, PermissionsMixin):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    email = models.EmailField(unique=True)
    team = models.CharField(max_length=64, blank=True)
    is_active = models.BooleanField(default=True)
    is_staff = models.BooleanField(default=False)

    objects = BaseUserManager()

    USERNAME_FIELD = "email"


class Effect(models.Model):
    """Proof that a tool's code ran."""

    name = models.CharField(max_length=200)
    tool_call_id = models.CharField(max_length=128)

    def __str__(self):
        return self.name


class Bookmark(models.Model):
    """A host's own row that refers to a session."""

    session = models.ForeignKey("chatkit_django.Session", models.CASCADE)

    def __str__(self):
        return f"Bookmark {self.pk}"
