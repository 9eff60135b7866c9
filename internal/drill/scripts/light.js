/** @param {ActionEvent} event */
function handler(event) {
  event.request.headers['x-variant'] = Math.random() < 0.5 ? 'a' : 'b';
  return event;
}
