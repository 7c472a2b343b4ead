"""A Django service with a public and a private page for each user. Its argument is the port."""

import sys
from wsgiref.simple_server import make_server

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import JsonResponse
from django.urls import path

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"], SECRET_KEY="unused")

urlpatterns = [
    path("users/<name>", lambda request, name: JsonResponse({"user": name})),
    path("users/<name>/keys", lambda request, name: JsonResponse({"keys": name})),
]

server = make_server("127.0.0.1", int(sys.argv[1]), get_wsgi_application())
print('{"msg": "serving"}', file=sys.stderr, flush=True)
server.serve_forever()
