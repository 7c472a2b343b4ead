# The builder needs Go and a CA bundle at /etc/ssl/certs/ca-certificates.crt.
ARG BUILDER=golang:1.26

FROM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /out/mcpproxy ./cmd/mcpproxy
RUN mkdir -p -m 0700 /out/state/mcpproxy

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/mcpproxy /usr/local/bin/mcpproxy
COPY examples/configs /usr/share/mcpproxy/examples
COPY --from=build --chown=65532:65532 /out/state /var/lib
ENV PATH=/usr/local/bin XDG_STATE_HOME=/var/lib
# The store's file is here, unless the config names another store. Mount a named volume to keep it for the next container.
VOLUME /var/lib/mcpproxy
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
# Mount the folder that holds mcpproxy.yaml here. A mount of the file alone misses saves made by rename.
WORKDIR /etc/mcpproxy
EXPOSE 8080
ENTRYPOINT ["mcpproxy"]
# This address is refused until the config has an "auth" key, so the image is never open by accident.
CMD ["serve", "--listen", "0.0.0.0:8080"]
