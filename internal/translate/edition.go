package translate

// Edition goes up when images begin to carry something that stored documents already
// say, so that each node translates its tenants again, once. Edition 1 added limits,
// 2 limits.cache, and 3 the edge id and the secret.
const Edition = 3
