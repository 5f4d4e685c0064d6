# Build with `make docker-images`, which gathers the context. See docs/images.md.
# The base needs useradd, and either micromamba or a finished /opt/plimsoll/env.
ARG BASE=mambaorg/micromamba:2.0.5
FROM ${BASE}
USER root
SHELL ["/bin/sh", "-euc"]
ENTRYPOINT []
ENV PATH=/opt/plimsoll/env/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin

COPY packages /opt/plimsoll/packages
RUN cd /opt/plimsoll/packages; \
    if [ ! -d /opt/plimsoll/env ]; then \
      ./install-packages.sh .; \
      micromamba clean -y -q --all --force-pkgs-dirs; \
    fi; \
    if command -v apt-get >/dev/null && ! xargs dpkg -s <debian-packages.txt >/dev/null 2>&1; then \
      apt-get update -qq; \
      xargs apt-get install -y -qq --no-install-recommends <debian-packages.txt; \
      rm -rf /var/lib/apt/lists/*; \
    fi

RUN /opt/plimsoll/packages/set-up-image.sh caches folders
WORKDIR /work
CMD ["/bin/sh"]

COPY plimsoll-judge /opt/plimsoll/
COPY simulators /opt/plimsoll/simulators
RUN /opt/plimsoll/packages/set-up-image.sh judge

# What changes often comes last.
COPY guest /opt/plimsoll/guest
RUN /opt/plimsoll/packages/set-up-image.sh drivers
COPY plimsoll-guest /opt/plimsoll/
