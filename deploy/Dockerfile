# The gateway image: Caddy with the plugin, and noVNC for the panel. Build it
# with `make gateway-image`, which compiles Caddy into the build context.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS system
# noVNC's package depends on Python and Node.js for a proxy that is not used
# here, so only its files are unpacked.
RUN set -eu; \
    apt-get update; \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates curl; \
    cd /tmp; \
    apt-get download novnc; \
    dpkg-deb --fsys-tarfile novnc_*.deb | tar -x -C / ./usr/share/novnc ./usr/share/doc/novnc/copyright; \
    apt-get clean; \
    rm -rf novnc_*.deb /var/lib/apt/lists/*; \
    install -d -o 1000 -g 1000 -m 0700 /data /config

ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/config
USER 1000:1000
ENTRYPOINT ["/usr/local/bin/caddy"]
CMD ["run", "--config", "/etc/caddy/Caddyfile"]

# scripts/image.sh relies on this stage adding one file and nothing else.
FROM system
ARG TARGETARCH
COPY ${TARGETARCH}/caddy /usr/local/bin/caddy
