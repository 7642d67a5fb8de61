# From the repository's root: docker build -f deploy/Dockerfile -t eagle-rag:0.1.0 .
FROM python:3.12.11-slim-bookworm AS build
# Add `torch` for a GPU, and for the local models that docs/models.md says need it.
ARG EXTRAS=browser,cluster,knowhere,tracing
COPY . /source
RUN python -m venv /opt/eagle-rag \
    && /opt/eagle-rag/bin/pip install --no-cache-dir -c /source/constraints.txt "/source[$EXTRAS]"

FROM python:3.12.11-slim-bookworm
# Chromium draws web pages, and tini reaps what it leaves. Tesseract reads more scripts in scans.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends chromium fonts-noto-cjk git openssh-client rclone tini \
    tesseract-ocr tesseract-ocr-ara tesseract-ocr-ell tesseract-ocr-kor tesseract-ocr-script-cyrl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --no-create-home eagle \
    && install -d -o eagle -g eagle /data /models
COPY --from=build /opt/eagle-rag /opt/eagle-rag
ENV PATH=/opt/eagle-rag/bin:$PATH EAGLE_RAG_HOME=/data HF_HOME=/models
USER 10001
WORKDIR /data
# The default models are in the image, so that a container needs no way to the internet.
RUN eagle-rag models pull --multilingual
EXPOSE 8000
ENTRYPOINT ["tini", "--", "eagle-rag"]
CMD ["serve", "--host", "0.0.0.0"]
