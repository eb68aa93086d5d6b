/** @jest-environment jsdom */
/* global test */
const { mkdtempSync } = require('node:fs');
const { resolve } = require('node:path');

for (const [name, check] of Object.entries(require('./jsdom-checks'))) {
  test(
    name,
    () => check({ directory: mkdtempSync(resolve('output-')), savedModels: process.env.SAVED_MODELS }),
    60_000,
  );
}
