ARG BASE=docker.io/library/python:3.13-slim-trixie

FROM ${BASE} AS build
# For a network that inspects TLS: the path of a certificate bundle in the base image.
ARG PIP_CERT
ARG PIP_INDEX_URL
# "[postgres]" or "[temporal]".
ARG EXTRAS=""
WORKDIR /source
COPY . .
RUN python -m venv /opt/threadwork \
    && /opt/threadwork/bin/pip install --no-cache-dir -c constraints.txt ".${EXTRAS}"

FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap fonts-dejavu-core git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 8477 --user-group --create-home threadwork \
    && install -d -o threadwork -g threadwork -m 700 /data /config
COPY --from=build /opt/threadwork /opt/threadwork
ENV PATH=/opt/threadwork/bin:/usr/local/bin:/usr/bin:/bin \
    THREADWORK_CONFIG=/config/config.toml \
    THREADWORK_DATA_DIR=/data \
    THREADWORK_SERVER__LISTEN=0.0.0.0:8477
USER 8477:8477
WORKDIR /data
VOLUME /data
EXPOSE 8477
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8477); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "-s", "--", "threadwork"]
CMD ["run"]
