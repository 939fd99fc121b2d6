# Stands in for registry:2 where no registry is reachable.
FROM debian:bookworm-slim
COPY registry /bin/registry
ENTRYPOINT ["registry"]
