# WEBHOOK_SECRET=... FORWARD_URL=http://host.docker.internal:3000/webhooks docker compose up
services:
  trailhook:
    build: .
    image: trailhook
    restart: unless-stopped
    init: true
    read_only: true
    cap_drop: [ALL]
    # Longer than `drain`, so that runs in progress can finish.
    stop_grace_period: 35s
    ports:
      - "8080:8080"
      - "127.0.0.1:8081:8081"
    environment:
      TRAILHOOK_STORE: redis://redis:6379
      TRAILHOOK_ADMIN_LISTEN: 0.0.0.0:8081
      PROVIDER: ${PROVIDER:-generic}
      WEBHOOK_SECRET: ${WEBHOOK_SECRET:-}
      FORWARD_URL: ${FORWARD_URL:-http://host.docker.internal:3000/webhooks}
    extra_hosts:
      - host.docker.internal:host-gateway
    volumes:
      - ./deploy/trailhook.toml:/var/lib/trailhook/trailhook.toml:ro
      - trailhook:/var/lib/trailhook
    depends_on:
      redis:
        condition: service_healthy

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    # Every write is on disk before it is acknowledged, and nothing is evicted.
    command: redis-server --appendonly yes --appendfsync always --maxmemory 1gb --maxmemory-policy noeviction
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 60

volumes:
  trailhook:
  redis:
