import pytest
from asgiref.sync import SyncToAsync, async_to_sync
from django.test import AsyncClient

SINGLE_THREAD = "chatkit_django.middleware.single_thread"


@pytest.mark.django_db
def test_single_thread_gives_the_same_response_in_fewer_trips(settings, monkeypatch):
    others, trips = [path for path in settings.MIDDLEWARE if path != SINGLE_THREAD], []
    take_trip = SyncToAsync.__call__

    async def counted(self, *args, **kwargs):
        trips.append(self.func)
        return await take_trip(self, *args, **kwargs)

    def request(middleware):
        settings.MIDDLEWARE = middleware
        trips.clear()
        response = async_to_sync(AsyncClient().get)("/admin/login/")
        return (response.status_code, sorted(response.headers), list(response.cookies)), len(trips)

    monkeypatch.setattr(SyncToAsync, "__call__", counted)
    plain, plain_trips = request(others)
    single, single_trips = request([*others, SINGLE_THREAD])

    assert single == plain and plain[0] == 200
    assert plain_trips - single_trips >= len(others)
    assert request([*others, "django.middleware.gzip.GZipMiddleware", SINGLE_THREAD])[1] == single_trips
