# Both the plain container and the Home Assistant app. Neither has been built or run: see
# docs/deployment.md. Build it from the project's root.
FROM python:3.11-slim

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && useradd --uid 1000 --create-home tonttu \
    && install --directory --owner tonttu --mode 700 /config /data

# Only Home Assistant's Supervisor sets these, and the folders that it mounts belong to root.
ARG BUILD_ARCH
ARG BUILD_VERSION
ARG RUN_AS=${BUILD_VERSION:+root}
USER ${RUN_AS:-tonttu}
LABEL io.hass.type="addon" io.hass.arch="${BUILD_ARCH}" io.hass.version="${BUILD_VERSION}"

ENV NUMBA_CACHE_DIR=/data/cache PYTHONUNBUFFERED=1
VOLUME ["/config", "/data"]
WORKDIR /config
EXPOSE 8099
ENTRYPOINT ["tonttu", "run", "--home", "/config/home.toml", "--store", "/data/tonttu.db", "--host", "0.0.0.0"]
