# Build with `make daemon-image`. The programs are static: the base gives only the roots for TLS.
ARG BASE=alpine:3.22
FROM ${BASE}
COPY plimsolld plimsoll /usr/local/bin/
ENV PLIMSOLL_ADDR=:8750 HOME=/tmp PATH=/usr/local/bin:/usr/bin:/bin
USER 65532:65532
EXPOSE 8750
ENTRYPOINT ["plimsolld"]
