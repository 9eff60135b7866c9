# From the repository's root: docker build -f deploy/Dockerfile -t bulkhead .
FROM --platform=$BUILDPLATFORM golang:1.26.8 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
# Without cgo the binary is static, and its sandboxes have the narrowest filter.
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /out/bulkhead ./cmd/bulkhead
RUN mkdir -p /out/var/lib/bulkhead

# Alpine brings the CA roots, and the cat by which control's root certificate is copied out.
FROM alpine:3.22
COPY --from=build /out/bulkhead /usr/local/bin/bulkhead
COPY --from=build --chown=65532:65532 /out/var/lib/bulkhead /var/lib/bulkhead
USER 65532:65532
ENV BULKHEAD_DATA=/var/lib/bulkhead
VOLUME /var/lib/bulkhead
EXPOSE 8080 8443
ENTRYPOINT ["/usr/local/bin/bulkhead"]
CMD ["run"]
