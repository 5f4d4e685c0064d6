#!/bin/sh
# Finishes the image from inside it, once its packages and programs are in place. The Dockerfile runs each
# step in a layer of its own, and build-rootfs.sh runs them all in a chroot.
# Usage: set-up-image.sh STEP...
set -eu
export PATH=/opt/plimsoll/env/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin

for step; do
  case $step in
  caches)
    # The root is read-only when a guest runs, so whatever Python would cache is made now.
    python3 -W ignore::SyntaxWarning -m compileall -q -j 0 -x '/tests?/' /opt/plimsoll/env/lib/python3.12
    MPLCONFIGDIR=/opt/plimsoll/matplotlib python3 -c 'import matplotlib.font_manager'
    chmod -R a+rX /opt/plimsoll/matplotlib
    ;;
  folders)
    groupadd --gid 1000 guest
    useradd --uid 1000 --gid 1000 --no-create-home --home-dir /tmp --shell /bin/sh guest
    mkdir -p /work /mnt /opt/npm/node_modules
    # Models expect their files in /mnt/data, where hosted code interpreters keep them.
    ln -s /work /mnt/data
    # Node finds /node_modules from any directory. It is a link because npm cannot install into /.
    ln -s /opt/npm/node_modules /node_modules
    find /tmp -mindepth 1 -delete
    ;;
  judge)
    groupadd --gid 1001 judge
    useradd --uid 1001 --gid 1001 --no-create-home --shell /bin/false judge
    /opt/plimsoll/plimsoll-judge compile
    # Only the judge's group may read the simulators.
    chgrp judge /opt/plimsoll/simulators
    chmod 750 /opt/plimsoll/simulators
    ;;
  drivers)
    python3 -m compileall -q /opt/plimsoll/guest/python
    # A .pth file makes every Python process set the libraries up, and not only the one that runs cells.
    printf '/opt/plimsoll/guest/python/site\nimport plimsoll_site\n' >/opt/plimsoll/env/lib/python3.12/site-packages/plimsoll.pth
    ;;
  *)
    echo "set-up-image: there is no step called $step" >&2
    exit 1
    ;;
  esac
done
