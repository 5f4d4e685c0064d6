# Makes the daemon of compose.yaml public, with a certificate by ACME and a grants file. Name both files:
#   docker compose -f deploy/compose.yaml -f deploy/compose.tls.yaml up --wait
services:
  plimsolld:
    cap_add: [NET_BIND_SERVICE] # For port 443.
    environment:
      PLIMSOLL_ADDR: "${LISTEN_IP:-}:${PORT:-443}"
      PLIMSOLL_ACME_DOMAIN: ${DOMAIN:?set it to the DNS name of this server}
      PLIMSOLL_ACME_EMAIL: ${ACME_EMAIL:-}
      PLIMSOLL_ACME_URL: ${ACME_URL:-}
      PLIMSOLL_ACME_CA_FILE: ${ACME_CA_FILE:+/etc/plimsoll/$ACME_CA_FILE}
      PLIMSOLL_GRANTS_FILE: /etc/plimsoll/grants.yaml
      # Only the health check reads this.
      PLIMSOLL_CA_FILE: ${CA_FILE:+/etc/plimsoll/$CA_FILE}
    volumes:
      # This is a folder, because an editor replaces a file, and a mounted file would stay the old one.
      - type: bind
        source: ${CONFIG_DIR:-./config}
        target: /etc/plimsoll
        read_only: true
    # The health check goes by name, to check the certificate, and many servers cannot reach their public address.
    extra_hosts: ["${DOMAIN}:${LISTEN_IP:-127.0.0.1}"]
    healthcheck:
      test: [CMD, plimsoll, sessions, list, --user, healthcheck, --url, "https://${DOMAIN}:${PORT:-443}"]
