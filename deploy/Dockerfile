# From the top of the repository:
#   docker build -f deploy/Dockerfile -t sluice .
#   docker run -e SLUICE_PASSWORD -p 127.0.0.1:6379:6379 -v sluice:/data sluice
FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make build VERSION="$VERSION" && mkdir -p /image/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/ /usr/bin/
COPY --from=build --chown=65532:65532 /image/ /
USER 65532:65532
ENV SLUICE_DIR=/data SLUICE_LISTEN=0.0.0.0:6379
VOLUME /data
EXPOSE 6379
CMD ["sluice", "up"]
