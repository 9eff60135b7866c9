// Sends visitors from the front page to their country's, unless they ask to stay with ?stay.
// A node knows countries once it has a database: see docs/conditions.md.

/** @param {ActionEvent} event */
function handler(event) {
  const { uri, query_string } = event.request;
  if (uri !== "/" || new URLSearchParams(query_string).has("stay")) return event;

  const home = kv.get(`home.${event.context.country_code}`) ?? kv.get("home.other");
  if (home) {
    event.response.response_code = 302;
    event.response.headers.location = query_string ? `${home}?${query_string}` : home;
    // The answer depends on the visitor, so no cache may share it.
    event.response.headers["cache-control"] = "private, no-store";
  }
  return event;
}
