const dropped = ['x-debug', 'x-internal', 'x-real-user', 'x-variant'];
const tracking = /^(utm_[a-z]+|fbclid|gclid)=/;
const languages = ['en', 'de', 'fr', 'es', 'ja'];

/** @param {string} header */
function parseCookies(header) {
  /** @type {Record<string, string>} */
  const cookies = {};
  header.split(';').forEach((part) => {
    const at = part.indexOf('=');
    if (at > 0) cookies[part.slice(0, at).trim()] = part.slice(at + 1).trim();
  });
  return cookies;
}

/** @param {string} text */
function bucketOf(text) {
  let hash = 2166136261;
  for (let i = 0; i < text.length; i++) {
    hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  }
  return (hash >>> 0) % 100;
}

/** @param {string} header */
function languageOf(header) {
  const wanted = header.split(',').map((part) => part.trim().slice(0, 2).toLowerCase());
  return wanted.find((code) => languages.includes(code)) || 'en';
}

/** @param {ActionEvent} event */
function handler(event) {
  const request = event.request;
  const headers = request.headers;
  const cookies = parseCookies(headers['cookie'] || '');
  if (!cookies.session) {
    event.response.response_code = 401;
    return event;
  }
  let hints = 0;
  Object.keys(headers).forEach((name) => {
    if (dropped.includes(name)) delete headers[name];
    if (name.startsWith('sec-')) hints++;
  });
  const variant = bucketOf(cookies.session) < 50 ? 'a' : 'b';
  headers['x-variant'] = variant;
  headers['x-language'] = languageOf(headers['accept-language'] || '');
  headers['x-browser'] = hints > 2 && /Chrome\/\d+/.test(headers['user-agent'] || '') ? 'modern' : 'other';
  request.query_string = request.query_string.split('&').filter((pair) => !tracking.test(pair)).join('&');
  if (cookies.variant !== variant) {
    event.response.set_cookie_headers.push(`variant=${variant}; Path=/; Max-Age=86400; Secure; HttpOnly`);
  }
  event.response.headers['x-frame-options'] = 'DENY';
  event.response.headers['x-acted'] = 'yes';
  return event;
}
