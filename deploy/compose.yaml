# A gateway in a container, which starts workers beside itself.
#
#   make image gateway-image
#   COMPUTERS_API_KEY=$(openssl rand -hex 24) docker compose -f deploy/compose.yaml up -d
services:
  gateway:
    image: ${COMPUTERS_GATEWAY_IMAGE:-computer-gateway:dev}
    restart: unless-stopped
    ports:
      - "127.0.0.1:${COMPUTERS_PORT:-8080}:8080"
    environment:
      COMPUTERS_API_KEY: ${COMPUTERS_API_KEY:?set it to a secret of at least 24 characters}
      COMPUTERS_PUBLIC_URL: http://localhost:${COMPUTERS_PORT:-8080}
      COMPUTERS_WORKER_IMAGE: ${COMPUTERS_WORKER_IMAGE:-computer-worker:dev}
      COMPUTERS_INSTANCE: ${COMPUTERS_INSTANCE:-compose}
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - data:/data
    # Whoever holds the engine's socket is root on its host in any case, and
    # root needs no group id, which differs from host to host.
    user: "0:0"
    cap_drop: [ALL]
    cap_add: [DAC_OVERRIDE]
    security_opt: ["no-new-privileges:true"]
    read_only: true
    tmpfs: [/tmp, /config]
    healthcheck:
      test: [CMD, curl, -fsS, "http://localhost:8080/computers/healthz"]
      interval: 10s

volumes:
  # Holds the signing key, without which running workers cannot be adopted.
  data:
