// Adds the security headers that a response lacks, and hides what the origin runs on.
// It needs `hooks: [response]`.

const defaults = {
  "content-security-policy": "default-src 'self'; frame-ancestors 'none'",
  "referrer-policy": "strict-origin-when-cross-origin",
  "x-content-type-options": "nosniff",
};

/** @param {ActionEvent} event */
function handler(event) {
  const { headers } = event.response;
  for (const [name, value] of Object.entries(defaults)) headers[name] ??= value;
  if (event.context.request_scheme === "https") headers["strict-transport-security"] ??= "max-age=86400";
  delete headers["x-powered-by"];
  return event;
}
