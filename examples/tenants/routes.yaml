# An exact path wins over a wildcard, and a longer wildcard over a shorter one,
# whatever their order here.
#
#   curl -i http://routes.localhost:8080/api/version
#   curl -i http://routes.localhost:8080/account/settings
name: routes
domains: [routes.localhost]
routes:
  - paths: ["/*"]
    respond: {status: 200, body: "Try /api/version, /api/other and /account/settings.\n"}

  - paths: ["/api/version"]
    respond:
      status: 200
      headers: {Content-Type: application/json}
      body: "{\"version\": 1}\n"

  - paths: ["/api/*"]
    respond: {status: 404, body: "There is no such API.\n"}

  # Over plain HTTP, this route redirects to HTTPS.
  - paths: ["/account/*"]
    https_redirect: true
    respond: {status: 200, body: "This came over HTTPS.\n"}
