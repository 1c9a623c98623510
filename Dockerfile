FROM python:3.14-slim

ENV PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/home/riskhull/numba \
    RISKHULL_DATA_DIR=/data

# `riskhull serve` starts the redis-server on PATH, and would otherwise download one.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server \
    && rm -r /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir --only-binary :all: --constraint /src/constraints.txt /src \
    && rm -r /src \
    && useradd --create-home --uid 10001 riskhull \
    && install --directory --owner riskhull --mode 700 /data

USER 10001
WORKDIR /home/riskhull
# Compiles the solvers, so that a container starts in seconds.
RUN python -c "import riskhull; riskhull.warm_up()"

VOLUME /data
EXPOSE 8000
ENTRYPOINT ["riskhull"]
CMD ["serve", "--host", "0.0.0.0"]
