// Runs the package in a `vm` context with the globals of Jest's jsdom environment.
const { readFileSync } = require('node:fs');
const { createRequire, isBuiltin } = require('node:module');
const { dirname, join } = require('node:path');
const { test } = require('node:test');
const vm = require('node:vm');
const { createTempDirectory, root } = require('./support');

function createBrowserLikeContext() {
  const timers = { setTimeout: (...args) => Number(setTimeout(...args)), clearTimeout };
  const browserGlobals = { atob, btoa, console, document: {}, performance, queueMicrotask, URL, ...timers };
  const context = vm.createContext({ Buffer, process, ...browserGlobals });
  vm.runInContext('globalThis.window = globalThis.global = globalThis', context);
  return context;
}

/**
 * Returns a function that loads a CommonJS file into `context`. As in Jest, Node's modules stay in the main context.
 */
function createModuleLoader(context) {
  const modules = new Map();
  return function loadModule(file) {
    if (isBuiltin(file) || file.endsWith('.json')) return require(file);
    if (modules.has(file)) return modules.get(file).exports;
    const module = vm.runInContext('({ exports: {} })', context);
    modules.set(file, module);
    const scope = {
      module,
      exports: module.exports,
      require: (name) => loadModule(createRequire(file).resolve(name)),
      __dirname: dirname(file),
    };
    const options = { filename: file, parsingContext: context };
    vm.compileFunction(readFileSync(file, 'utf8'), Object.keys(scope), options)(...Object.values(scope));
    return module.exports;
  };
}

const checks = createModuleLoader(createBrowserLikeContext())(join(root, 'test/install/programs/jsdom-checks.js'));

for (const [name, check] of Object.entries(checks)) {
  test(name, (t) => check({ directory: createTempDirectory(t), savedModels: join(root, 'test/models/saved') }));
}
