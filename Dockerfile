# The image of every Airflow service in docker-compose.yaml.
FROM python:3.11-slim-bookworm

WORKDIR /opt/pretrain-ops
COPY constraints.txt pyproject.toml setup.py README.md LICENSE ./

# The requirements first, so that a change to the code does not install them again.
COPY pretrain_ops/distribution.py pretrain_ops/
ARG MORE_REQUIREMENTS=""
RUN pip install --no-cache-dir --constraint constraints.txt uv \
    && uv pip install --system --no-cache --compile-bytecode --constraint constraints.txt \
        --requirement setup.py --extra all --group compose $MORE_REQUIREMENTS

COPY pretrain_ops pretrain_ops
COPY demo demo
COPY docker docker
RUN pip install --no-cache-dir --no-deps . && rm -r build pretrain_ops pretrain_ops.egg-info

# The host's user id, so that what lands in out/ belongs to that user.
ARG AIRFLOW_UID=50000
RUN useradd --non-unique --uid "$AIRFLOW_UID" --user-group --create-home airflow \
    && install --directory --owner airflow /opt/airflow /opt/airflow/logs /home/airflow/.cache
USER airflow
# This fills the cache, so that no task has to compile.
RUN python -m pretrain_ops.kernels
