# One image for Airflow and MLflow, so that both have the versions that the tests ran on.
FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode --constraint /src/constraints.txt \
        /src asyncpg psycopg2-binary \
    && useradd --create-home mlgate \
    && install --directory --owner mlgate /airflow /artifacts /data

USER mlgate
WORKDIR /home/mlgate
