# A start for `sinkhost serve --config`. The host follows this file, so an edit needs no restart.
# docs/tenants.md describes every part.
#
# Nobody can connect until there are tokens. These commands write their hashes into the file:
#   sinkhost tenant token --operator --config /etc/sinkhost/sinkhost.yaml
#   sinkhost tenant token acme --config /etc/sinkhost/sinkhost.yaml
#
# Before listening beyond loopback, add:
#   tls: {certificate: server.pem, key: server.key}
# To run only bundled connectors and those that you have signed, add:
#   trust_keys: [release.pub]

# What all tenants together may have. Leave room for the host itself.
ceiling: {memory: 8GiB}

# What each has unless it says otherwise.
defaults: {memory: 2GiB, streams: 128}

tenants:
  acme:
    allow_dir: [/srv/sinkhost/acme]
    allow_net: ["127.0.0.1:5432"]
    quotas: {disk: 100GiB}
    # A sink names one as ${secret:db_password}:
    #   secrets:
    #     db_password: {file: acme-db.txt, addresses: ["127.0.0.1:5432"]}
