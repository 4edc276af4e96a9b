# From the repository's root: docker build -f deploy/Dockerfile -t attestmem .
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
COPY . /source
RUN python -m venv /opt/attestmem \
    && /opt/attestmem/bin/pip install --no-cache-dir "/source[postgres]"

FROM ${BASE}
RUN groupadd --gid 10001 attestmem \
    && useradd --uid 10001 --gid 10001 --home-dir /var/cache/attestmem --shell /usr/sbin/nologin attestmem \
    && install -d -o 10001 -g 10001 -m 700 \
        /var/lib/attestmem /var/lib/attestmem/keys /var/lib/attestmem/anchor /var/cache/attestmem
COPY --from=build /opt/attestmem /opt/attestmem
ENV PATH=/opt/attestmem/bin:$PATH \
    PYTHONDONTWRITEBYTECODE=1 \
    PYTHONUNBUFFERED=1 \
    ATTESTMEM_STORE=/var/lib/attestmem \
    ATTESTMEM_MODEL_CACHE=/var/cache/attestmem/models \
    ATTESTMEM_SERVICE__HOST=0.0.0.0 \
    HF_HOME=/var/cache/attestmem/downloads \
    HF_HUB_DISABLE_TELEMETRY=1
USER 10001:10001
VOLUME ["/var/lib/attestmem", "/var/cache/attestmem"]
EXPOSE 8470
# With TLS in the container, override this check.
HEALTHCHECK --start-period=5m --interval=15s --timeout=10s \
    CMD ["python", "-c", "import http.client, sys; c = http.client.HTTPConnection('127.0.0.1', 8470, timeout=8); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["attestmem"]
CMD ["serve"]
