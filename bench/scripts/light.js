/** @param {ActionEvent} event */
function handler(event) {
  event.request.headers['x-variant'] = event.request.uri.length % 2 ? 'a' : 'b';
  event.response.headers['x-acted'] = 'yes';
  return event;
}
