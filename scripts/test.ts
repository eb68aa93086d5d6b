// Runs test/**/*.test.js, or those whose path contains an argument.
import { globSync } from 'node:fs';
import { root, runProgram, runScript } from './run';

const filters = process.argv.slice(2);
const files = globSync('test/**/*.test.js', { cwd: root }).filter(
  (file) => filters.length === 0 || filters.some((filter) => file.includes(filter)),
);
runScript(() => {
  if (files.length === 0) throw new Error(`No test file matches ${filters.join(' or ')}.`);
  runProgram(process.execPath, ['--test', ...files.sort()]);
});
