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

# The root is read-only when a guest runs, so whatever Python would cache is made now.
RUN python3 -m compileall -q -j 0 -x '/tests?/' /opt/plimsoll/env/lib/python3.12; \
    MPLCONFIGDIR=/opt/plimsoll/matplotlib python3 -c 'import matplotlib.font_manager'; \
    chmod -R a+rX /opt/plimsoll/matplotlib

# Node finds /node_modules from any directory. It is a link because npm cannot install into /.
# Models expect their files in /mnt/data, where hosted code interpreters keep them.
RUN groupadd --gid 1000 guest; \
    useradd --uid 1000 --gid 1000 --no-create-home --home-dir /tmp --shell /bin/sh guest; \
    mkdir -p /work /mnt /opt/npm/node_modules; \
    ln -s /work /mnt/data; \
    ln -s /opt/npm/node_modules /node_modules; \
    find /tmp -mindepth 1 -delete
WORKDIR /work
CMD ["/bin/sh"]

# Only the judge's group may read the simulators.
COPY plimsoll-judge /opt/plimsoll/
COPY simulators /opt/plimsoll/simulators
RUN groupadd --gid 1001 judge; \
    useradd --uid 1001 --gid 1001 --no-create-home --shell /bin/false judge; \
    /opt/plimsoll/plimsoll-judge compile; \
    chgrp judge /opt/plimsoll/simulators; \
    chmod 750 /opt/plimsoll/simulators

# What changes often comes last.
COPY guest /opt/plimsoll/guest
# A .pth file makes every Python process set the libraries up, and not only the one that runs cells.
RUN python3 -m compileall -q /opt/plimsoll/guest/python; \
    printf '/opt/plimsoll/guest/python/site\nimport plimsoll_site\n' >/opt/plimsoll/env/lib/python3.12/site-packages/plimsoll.pth
COPY plimsoll-guest /opt/plimsoll/
