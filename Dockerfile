# The stock server. See docs/kubernetes.md.

# Both stages are of one Debian release, since the binary links to its libc.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --release --locked --package tickshard --bin tickshard \
    && cp target/release/tickshard /tickshard

FROM debian:bookworm-slim
# The certificates are for PostgreSQL and the webhook.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 700 -o 10001 -g 10001 /var/lib/tickshard
COPY --from=build /tickshard /usr/bin/tickshard

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# On these addresses the server does not start without a ticket key, an admin token, and either a certificate in
# its config or TICKSHARD_TLS_ELSEWHERE=true.
ENV TICKSHARD_LISTEN=0.0.0.0:7400 \
    TICKSHARD_ADMIN=0.0.0.0:7401 \
    TICKSHARD_DATA=/var/lib/tickshard
EXPOSE 7400/tcp 7400/udp 7401/tcp

# With no shell in between, SIGTERM reaches the server and begins a drain.
ENTRYPOINT ["/usr/bin/tickshard"]
CMD ["serve"]
