# The APIs that code may call under compose.tls.yaml: see docs/grants.md. The daemon follows changes to this file.
# It sees this folder as /etc/plimsoll, and its one caller is named "default".
grants: {}
