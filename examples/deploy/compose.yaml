# Two replicas behind nginx, on one Valkey. See docs/replicas.md.
#   export API_KEY=$(openssl rand -hex 24)
#   docker compose up --build
name: mcpproxy

x-replica: &replica
  build: ../..
  environment:
    API_KEY: ${API_KEY:?set API_KEY to the key that clients will send}
  volumes:
    # The folder, since a mount of the file alone misses saves made by rename. User 65532 must be able to read it.
    - ./config:/etc/mcpproxy:ro
  read_only: true
  cap_drop: [ALL]
  # Running calls get 35 s to finish.
  stop_grace_period: 40s
  restart: unless-stopped
  depends_on: [valkey]

services:
  replica-1: *replica
  replica-2: *replica

  valkey:
    # It has no password, so it publishes no port.
    image: valkey/valkey:8-alpine
    command: [valkey-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes:
      - store:/data
    restart: unless-stopped

  nginx:
    image: nginx:stable-alpine
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    stop_grace_period: 40s
    restart: unless-stopped
    # nginx looks the replicas' addresses up when it starts.
    depends_on:
      replica-1: {condition: service_started, restart: true}
      replica-2: {condition: service_started, restart: true}

volumes:
  store:
