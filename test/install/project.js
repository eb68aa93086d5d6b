const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { join } = require('node:path');
const { version } = require('../../package.json');
const { root, createTempDirectory } = require('../node/support');

const tarball = join(root, `tenrec-${version}.tgz`);
const onnxRuntimeTarball = join(root, `tenrec-onnxruntime-${version}.tgz`);

/** Returns the path of the program `name`, which `.ci/setup` installs under `directory`. */
function getToolPath(directory, name) {
  const file = join(root, 'target', 'tools', directory, 'bin', name);
  if (!fs.existsSync(file)) throw new Error(`${file} is missing; run .ci/setup`);
  return file;
}

/** A user's project outside the checkout, with its dependencies installed and the files of programs/ in it. */
class Project {
  constructor(t, manifest, { flags = [], env = {} } = {}) {
    this.directory = createTempDirectory(t);
    fs.cpSync(join(__dirname, 'programs'), this.directory, { recursive: true });
    fs.writeFileSync(join(this.directory, 'package.json'), JSON.stringify({ private: true, ...manifest }));
    this.run('npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', '--loglevel=error', ...flags], env);
  }

  run(program, args, env = {}) {
    // npm passes its own settings on to a script, and they must not reach the project's install.
    const inherited = Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name),
    );
    return execFileSync(program, args, {
      cwd: this.directory,
      encoding: 'utf8',
      env: { ...Object.fromEntries(inherited), ...env },
    });
  }

  /** Runs `program` with `args`, and parses the last line of its output as JSON. */
  runForJson(args, program = process.execPath) {
    return JSON.parse(this.run(program, args).trim().split('\n').at(-1));
  }
}

module.exports = { Project, tarball, onnxRuntimeTarball, getToolPath };
