# A tenant that uses every script in this folder. Start two origins and the edge:
#
#   go run ./examples/origin &
#   go run ./examples/origin -port 9001 &
#   bulkhead run examples/actions
#
# The origins answer with the headers that they received.
#
#   curl -i http://actions.localhost:8080/                    # a redirect by country
#   curl -i http://actions.localhost:8080/shop                # a group, a score, security headers
#   curl -i http://actions.localhost:8080/shop -b group=b     # always the second origin
#   curl -i http://actions.localhost:8080/.env                # 403 from the classifier
#   curl -i http://actions.localhost:8080/api/me              # 401
#   curl -i http://actions.localhost:8080/api/me --oauth2-bearer eyJhbGciOiJIUzI1NiJ9.eyJpc3MiOiJodHRwczovL2xvZ2luLmV4YW1wbGUuY29tIiwiYXVkIjoic2hvcCIsInN1YiI6InVzZXItNyJ9.LiwwzSV6lav9x6aQRwTbBYBDQ0Cq9whEVbzAqlt110U
#   bulkhead action logs actions
name: actions
domains: [actions.localhost]
origins: [http://127.0.0.1:9000, http://127.0.0.1:9001]

actions:
  classifier: classifier.js
  geo-redirect: geo-redirect.js
  ab-split: ab-split.js
  jwt-check: {file: jwt-check.js, on_error: fail}
  security-headers: {file: security-headers.js, hooks: [response]}

kv:
  experiment: '{"share": 0.2, "origins": {"a": "127.0.0.1:9000", "b": "127.0.0.1:9001"}}'
  # These weights are illustrative, and were fitted to no data.
  classifier: |
    {
      "bias": -4, "threshold": 0.9,
      "weights": {
        "no_language": 1.2, "no_cookie": 0.4, "not_a_browser": 1.6,
        "hidden_file": 4.5, "script_or_backup": 3.5, "long_query": 1
      }
    }
  home.DE: /de/
  home.FR: /fr/
  home.other: /en/

secrets:
  # For real tokens, write {file: jwt.key}, with a random secret or the issuer's public key.
  jwt: an example that everyone can read

rule_sets:
  site:
    # A run that fails changes nothing, so a client's own score must be gone before it.
    - then: {request_header: {delete: X-Scanner-Score}}
    - then: [{action: security-headers}, {action: classifier}, {action: geo-redirect}, {action: ab-split}]
  api:
    - then: [{action: security-headers}, {action: jwt-check}]

routes:
  - {paths: ["/*"], rule_sets: site}
  - {paths: ["/api/*"], rule_sets: api}
