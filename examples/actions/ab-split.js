// Puts each visitor in group "a" or "b", remembers it in a cookie, and sends them to the
// group's origin. The share and the origins come from kv, so they change without the code.

/** @param {ActionEvent} event */
function handler(event) {
  const { share, origins } = kv.json("experiment");
  let group = /(?:^|;\s*)group=([ab])(?:;|$)/.exec(event.request.headers.cookie ?? "")?.[1];
  if (!group) {
    group = Math.random() < share ? "b" : "a";
    event.response.set_cookie_headers.push(`group=${group}; Path=/; Max-Age=2592000; HttpOnly; SameSite=Lax`);
  }
  event.request.headers["x-group"] = group;
  // The edge caches each chosen origin apart. This keeps the caches after it from mixing them.
  event.response.headers.vary = "Cookie";

  // Only healthy origins are listed. Without the group's, the edge chooses.
  const name = origins[group];
  event.origin.id = event.origin_data.find((origin) => origin.name === name)?.id ?? -1;
  return event;
}
