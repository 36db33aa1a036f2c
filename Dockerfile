FROM python:3.11-slim AS build
RUN python -m venv /opt/gossiplearn
ENV PATH=/opt/gossiplearn/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source

# The dependencies have a layer of their own, so that a change to the code rebuilds in seconds.
COPY pyproject.toml ./
RUN python -c 'import tomllib; \
print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
    >requirements.txt && pip install --requirement requirements.txt
COPY . .
RUN pip install --no-deps . && pip uninstall --yes pip setuptools \
    && install --mode=644 deploy/compose.py /opt/gossiplearn/

FROM python:3.11-slim
COPY --from=build /opt/gossiplearn /opt/gossiplearn
RUN useradd --uid 10001 --no-create-home gossiplearn \
    && install --directory --owner=gossiplearn --mode=700 /var/lib/gossiplearn
USER 10001
WORKDIR /var/lib/gossiplearn
ENV PATH=/opt/gossiplearn/bin:$PATH \
    GOSSIPLEARN_API=0.0.0.0:8000 \
    GOSSIPLEARN_STATE=/var/lib/gossiplearn/state
EXPOSE 7946 8000

# Bash speaks the HTTP: starting Python for each check would cost more than an idle node does.
HEALTHCHECK --interval=30s --timeout=5s --start-period=60s CMD ["bash", "-c", \
    "exec 3<>/dev/tcp/127.0.0.1/${GOSSIPLEARN_API##*:} \
    && printf 'GET /healthz HTTP/1.0\\r\\n\\r\\n' >&3 && read -r _ code _ <&3 && ((code == 200))"]
ENTRYPOINT ["gossiplearn"]
CMD ["--help"]
