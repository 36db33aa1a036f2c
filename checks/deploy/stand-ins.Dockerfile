# Stand-ins for the public images, on a machine that cannot pull them. Each has the user, the entry
# point and the paths of the original. Python and Prometheus are Debian's; Grafana is not Grafana.

FROM gossiplearn-stand-in AS python
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv python-is-python3 \
    && apt-get clean && rm -r /var/lib/apt/lists/*
CMD ["python3"]

FROM gossiplearn-stand-in AS busybox
RUN apt-get update && apt-get install -y --no-install-recommends busybox \
    && ln -s busybox /usr/bin/wget

FROM busybox AS prometheus
RUN apt-get install -y --no-install-recommends prometheus && install -d -o nobody /prometheus
USER nobody
WORKDIR /prometheus
ENTRYPOINT ["/bin/prometheus"]
CMD ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]

# Answers the health check, so that the service's mounts, port and limits are at least started.
FROM busybox AS grafana
RUN mkdir -p /srv/api && echo 'not Grafana' >/srv/api/health
USER 472
ENTRYPOINT ["sh", "-c", "trap exit TERM; busybox httpd -f -p 3000 -h /srv & wait"]
