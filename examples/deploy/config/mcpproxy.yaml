# The config of both replicas in compose.yaml. Saving it reloads them.
server:
  name: example
  listen: 0.0.0.0:8080
  # nginx passes the client's Host on, so for any name but localhost add public_url.

secrets:
  api_key: {env: API_KEY}

auth:
  api_keys:
    demo: {key: "${{ secrets.api_key }}"}

store:
  redis: redis://valkey:6379/0

methods:
  example/count:
    description: Count this caller's calls, whichever replica takes them
    rate_limit: {requests: 100, per: 1m}
    steps:
      - {state: {incr: calls}, as: calls}
    respond: {calls: "${{ calls }}"}
