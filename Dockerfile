# An image that holds only the static binary: docker build --tag kreplay .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN binary=$(scripts/build-static) && cp "$binary" /kreplay

FROM scratch
COPY --from=build /kreplay /kreplay
# By number, since there is no /etc/passwd, and so that Kubernetes can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/kreplay"]
