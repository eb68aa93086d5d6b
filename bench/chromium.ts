// Runs Tenrec and TF.js's wasm backend in Chromium, each in its own page.
import type { Browser, JSHandle } from 'playwright-core';
import { launchChromium } from '../scripts/chromium';
import type { StaticServer } from '../scripts/serve';
import type { Settings } from './case';
import { readModelEntries } from './cases/models';
import type { Handlers, Result, Runner } from './handlers';
import type * as benchPage from './page';
import { servePage } from './page-server';

declare const bench: typeof benchPage;

export class Chromium {
  readonly name: string;
  readonly runners: Runner[] = [];

  private constructor(
    private readonly browser: Browser,
    private readonly site: StaticServer,
    threads: number,
  ) {
    this.name = `Chromium ${browser.version()}, ${threads} thread(s)`;
  }

  static async start(threads: number, settings: Settings): Promise<Chromium> {
    if (!Number.isInteger(threads) || threads < 1)
      throw new Error(`--chromium: expected a positive thread count, got ${threads}.`);
    const browser = await launchChromium();
    // TF.js selects its single-threaded build only in a page that is not cross-origin isolated.
    const site = await servePage('page.ts', 'wasm', settings, threads > 1);
    const chromium = new Chromium(browser, site, threads);
    for (const backend of ['tenrec', 'wasm']) {
      const page = await browser.newPage();
      await page.goto(site.url);
      const args = [backend, threads, readModelEntries(settings)] as const;
      chromium.runners.push(
        createPageRunner(backend, await page.evaluateHandle((args) => bench.createPageHandlers(...args), args)),
      );
    }
    return chromium;
  }

  async close(): Promise<void> {
    await this.browser.close();
    this.site.close();
  }
}

function createPageRunner(backend: string, handlers: JSHandle<Handlers>): Runner {
  return {
    backend,
    running: true,
    request: <K extends keyof Handlers>(name: K, argument?: unknown) =>
      handlers.evaluate((handlers, { name, argument }) => handlers[name](argument as never) as unknown, {
        name,
        argument,
      }) as Promise<Result<K>>,
    // The page closes with the browser.
    stop() {},
  };
}
