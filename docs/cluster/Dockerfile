# One image for the scheduler, the workers and the driver. Build it from the root of a clone of corpusmill.
FROM python:3.12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN pip install --no-cache-dir "/source[dask,s3]" && rm -rf /source
