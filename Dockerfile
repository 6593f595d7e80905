ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY app app
COPY migrations migrations
RUN python3 -m venv /opt/loanleaf \
    && /opt/loanleaf/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM ${BASE_IMAGE}
RUN useradd --system --uid 10001 --create-home --home-dir /data loanleaf
COPY --from=build /opt/loanleaf /opt/loanleaf
ENV PATH=/opt/loanleaf/bin:$PATH
USER 10001
# Without LOANLEAF_DATABASE_URL, the SQLite file is kept here.
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python3", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
ENTRYPOINT ["loanleaf"]
CMD ["serve", "--host", "0.0.0.0"]
