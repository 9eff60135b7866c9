// Scores from 0 to 1 how much a request looks like a scanner's, by logistic regression.
// It refuses a high score and tells the origin any other. The weights come from kv.
// Those in actions.yaml are illustrative and were fitted to no data: fit your own.

/**
 * @param {ActionEvent} event
 * @returns {Record<string, boolean>}
 */
function featuresOf({ request: { headers, query_string }, context }) {
  const path = context.normal_path;
  return {
    no_language: !headers["accept-language"],
    no_cookie: !headers.cookie,
    not_a_browser: !headers["user-agent"]?.startsWith("Mozilla/"),
    hidden_file: /\/\.(?!well-known\/)/.test(path),
    script_or_backup: /\.(php|asp|bak|sql)$/i.test(path),
    long_query: query_string.length > 512,
  };
}

/** @param {ActionEvent} event */
function handler(event) {
  const { bias, weights, threshold } = kv.json("classifier");
  let sum = bias;
  for (const [name, present] of Object.entries(featuresOf(event))) {
    if (present) sum += weights[name] ?? 0;
  }
  const score = 1 / (1 + Math.exp(-sum));
  if (score >= threshold) {
    console.warn("refused %s with a score of %s", event.request.uri, score.toFixed(2));
    event.response.response_code = 403;
  } else {
    event.request.headers["x-scanner-score"] = score.toFixed(2);
  }
  return event;
}
