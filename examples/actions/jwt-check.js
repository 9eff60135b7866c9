// Admits only requests with a valid bearer token, and tells the origin whose it is.
// Give a guard like this `on_error: fail`, or a failed run lets the request through.

/** @param {ActionEvent} event */
function handler(event) {
  const token = /^Bearer +(\S+)$/i.exec(event.request.headers.authorization ?? "")?.[1];
  const claims = jwt.verify(token, secrets.get("jwt"), {
    issuer: "https://login.example.com",
    audience: "shop",
    leeway: 30,
    onInvalid: (reason) => console.info("token refused:", reason),
  });
  if (!claims?.sub) {
    event.response.response_code = 401;
    event.response.headers["www-authenticate"] = token ? 'Bearer error="invalid_token"' : "Bearer";
    event.response.body = "This needs a valid token.\n";
    return event;
  }
  // This replaces any X-User that the client sent.
  event.request.headers["x-user"] = encodeURIComponent(claims.sub);
  return event;
}
