const edges = require('./edges');
const { evaluate } = require('./support');

/** Returns the result or the error message of each edge case on the current backend, as serializable data. */
function collectEdgeResults() {
  return Object.values(edges)
    .flat()
    .map(([compute, expected]) => {
      try {
        return { label: String(compute), expected, snapshots: evaluate(compute) };
      } catch ({ message }) {
        return { label: String(compute), expected, message };
      }
    });
}

module.exports = { collectEdgeResults };
