FROM rust:1.100-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin trailhook \
    && install -s target/release/trailhook /trailhook

# Alpine rather than scratch: it has the certificate authorities, and the /bin/sh that commands need.
FROM alpine:3.24
RUN addgroup -S -g 10001 trailhook \
    && adduser -S -D -H -u 10001 -G trailhook trailhook \
    && install -d -o trailhook -g trailhook -m 700 /var/lib/trailhook
COPY --from=build /trailhook /usr/local/bin/trailhook
USER 10001:10001
# trailhook.toml is read from here, and the embedded store is kept beside it.
WORKDIR /var/lib/trailhook
# This overrides the file. The admin port stays on loopback unless TRAILHOOK_ADMIN_LISTEN moves it.
ENV TRAILHOOK_LISTEN=0.0.0.0:8080
VOLUME /var/lib/trailhook
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=6s --start-period=10s CMD ["trailhook", "health"]
ENTRYPOINT ["trailhook"]
CMD ["serve"]
