import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { request } from 'node:http';
import { chromium, type Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Feed } from '../../../../src/commands/ui/feed.ts';
import { renderLivePage } from '../../../../src/commands/ui/live-page.ts';
import { serveDashboard } from '../../../../src/commands/ui/server.ts';
import { emptyReport, findingOn } from '../../../builders/fleet.ts';
import { pileUp } from '../../../builders/incident.ts';
import { fleetOf, incidentPages } from './merged.ts';
import path from 'node:path';

const PHONE = { width: 375, height: 667 };

const executablePath = process.env.PATH?.split(path.delimiter)
  .map((folder) => path.join(folder, 'chromium'))
  .find(existsSync);

async function dashboardOf(report) {
  const state = { reading: report, problem: undefined as string | undefined, isCatchingUp: false, intervalMs: 10_000 };
  const dashboard = await serveDashboard(0, async (view) => renderLivePage(state, view, 'prod'));
  onTestFinished(() => dashboard.close());
  return { ...dashboard, state };
}

test.each([
  [{}, 200],
  [{ method: 'HEAD', headers: { host: 'localhost:1234' } }, 200],
  [{ headers: { host: 'localhost.test' } }, 403],
  [{ headers: { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'image' } }, 403],
  [{ method: 'POST' }, 405],
  [{ to: '/' }, 403],
  [{ to: `/${'0'.repeat(32)}/` }, 403],
  [{ to: 'other' }, 403],
  [{ to: '?node=../secrets' }, 400],
  [{ to: '?page=nowhere' }, 404],
  [{ to: '?limits=-1&nodes=x&findings=99' }, 200],
])('%j is answered with %i', async ({ to = '', ...options }, status) => {
  const { url } = await dashboardOf(fleetOf(3));
  const [response] = await once(request(new URL(to, url), options).end(), 'response');
  expect(response.resume().statusCode).toBe(status);
  expect(response.headers['content-security-policy']).toMatch(/^default-src 'none'(?!.*unsafe)/);
});

test('the cluster is read only for a viewer, once for all, and less often when it is large', async () => {
  let [now, readings] = [0, 0];
  const coverage = { ...emptyReport().coverage, nodes: { inspected: 5000, total: 5000 } };
  const read = async () => (++readings === 2 ? Promise.reject(new Error('refused')) : emptyReport({ coverage }));
  const feed = new Feed(
    read,
    ({ coverage }) => coverage.nodes.total * 60,
    () => now,
  );
  expect(readings).toBe(0);
  await Promise.all([feed.look().settled, feed.look().settled]);
  now = 299_000;
  await feed.look().settled;
  expect(readings).toBe(1);
  now = 300_000;
  await feed.look().settled;
  expect(feed.look()).toMatchObject({ problem: 'refused', reading: { coverage } });
});

describe.skipIf(!executablePath && !process.env.LAB_REQUIRED)('in Chromium', { timeout: 240_000 }, () => {
  let browser: Browser;
  beforeAll(async () => {
    const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];
    browser = await chromium.launch({ executablePath, args });
  }, 180_000);
  afterAll(() => browser?.close());

  test("it searches and pages 5,000 nodes, keeps the reader's place, and says when it is not live", async () => {
    const { url, state, close } = await dashboardOf(fleetOf(5000, 1));
    const page = await browser.newPage();
    page.setDefaultTimeout(120_000);
    const complaints: string[] = [];
    page.on('console', (message) => complaints.push(message.text()));
    page.on('pageerror', (error) => complaints.push(error.message));
    await page.goto(url);
    expect(await page.locator('.plot .forecast').count()).toBe(7);
    expect(await page.locator('*').count()).toBeLessThan(2000);
    await page.locator('#nodes').getByText('Next').click();
    await page.getByText('21–40 of 5,000 nodes').waitFor();
    await page.goBack();
    await page.getByText('1–20 of 5,000 nodes').waitFor();
    await page.locator('#search').fill('node-12');
    await page.getByText('1–20 of 111 nodes').waitFor();

    const card = page.locator('.finding', { hasText: 'on node-1211 ' });
    const wasOpen = await card.evaluate((details) => (details.open = !details.open));
    await page.evaluate('scrollTo(0, 700)');
    const topOf = () => page.locator('#findings').evaluate((section) => section.getBoundingClientRect().top);
    const top = await topOf();
    const arrival = findingOn('node-12', { severity: 'critical', subject: { kind: 'Pod', name: '<b>new</b>' } });
    state.reading = { ...state.reading, findings: [arrival, ...state.reading.findings] };
    await page.getByText('Pod <b>new</b> on node-12').waitFor();
    expect(await card.evaluate((details) => details.open)).toBe(wasOpen);
    expect(await topOf()).toBe(top);
    expect(await page.evaluate('[document.activeElement.id, document.activeElement.value]')).toEqual([
      'search',
      'node-12',
    ]);
    expect(complaints).toEqual([]);

    state.problem = 'connection refused';
    await page.getByText('The cluster cannot be read: connection refused. What is shown was read at').waitFor();
    close();
    await page.getByText('bilge ui cannot be reached').waitFor();
    expect(await card.isVisible()).toBe(true);
  });

  /** On a phone, with no tolerance for an error or a breach of the page's policy. */
  async function openIncident(query = '') {
    const dashboard = await serveDashboard(0, incidentPages());
    const permissions = ['clipboard-read', 'clipboard-write'];
    const page = await browser.newPage({ viewport: PHONE, permissions });
    page.setDefaultTimeout(120_000);
    const complaints: string[] = [];
    page.on('console', (message) => complaints.push(message.text()));
    page.on('pageerror', (error) => complaints.push(error.message));
    onTestFinished(async () => {
      await page.close();
      dashboard.close();
      expect(complaints).toEqual([]);
    });
    await page.goto(dashboard.url + query);
    await page.locator('h1').waitFor();
    return page;
  }
  const isTooWide = (page) => page.evaluate('document.documentElement.scrollWidth > innerWidth');

  test("a phone's first screen says what is wrong, what runs out, when, and who is to blame", async () => {
    const page = await openIncident();
    for (const words of [
      '2 findings: 1 critical, 1 warning',
      'Disk on node-7',
      /evictions start in about 25m at .*UTC/,
      'To blame: Deployment shop/render',
      'CronJob billing/invoice',
    ]) {
      const box = await page.getByText(words).first().boundingBox();
      expect(box!.y + box!.height, String(words)).toBeLessThan(PHONE.height);
    }
    expect(
      await page
        .locator('h2, h3')
        .filter({ hasText: /disk on node-7/i })
        .count(),
    ).toBe(1);
    expect(await page.getByText('Memory on node-14').isVisible()).toBe(false);
    // The second runs out in weeks, and has a day's history.
    const plots = await page.locator('.plot:has(.forecast)').evaluateAll((all) =>
      all.map((plot) => {
        const [forecast, ceiling] = ['.forecast', '.ceiling'].map((name) =>
          plot.querySelector(name)!.getAttribute('points')!,
        );
        return [forecast!.split(' ').at(-1) === ceiling!.split(' ').at(-1), plot.querySelector('.when')!.textContent];
      }),
    );
    expect(plots).toEqual([
      [true, expect.stringMatching(/\d\d:\d\d UTC$/)],
      [true, expect.stringMatching(/^\d{4}-\d\d-\d\d \d\d:\d\d UTC$/)],
    ]);
    expect(await isTooWide(page)).toBe(false);
  });

  test('every command has a button that copies it, and every view survives a reload', async () => {
    const page = await openIncident();
    const copyAll = async () => {
      const copied = [];
      expect(await page.locator('.copy').count()).toBe(await page.locator('code').count());
      for (const button of await page.locator('.copy:visible').all()) {
        await button.click();
        copied.push(await page.evaluate('navigator.clipboard.readText()'));
      }
      expect(await isTooWide(page)).toBe(false);
      return copied;
    };
    const why = (resource: string) => `bilge why ${resource} --node node-7 --context prod`;
    expect(await copyAll()).toEqual([pileUp.remedy.command, 'bilge lint --live']);

    await page.locator('.finding h3').first().click();
    await page.getByText(/healthy limits/).click();
    await page.locator('#healthy').getByText('Next').click();
    await page.getByText('25–40 of 40 limits').waitFor();
    await page.reload();
    expect(await page.getByText('25–40 of 40 limits').isVisible()).toBe(true);
    expect(await page.getByText(pileUp.cause).isVisible()).toBe(false);

    await page.locator('#first').getByRole('link', { name: 'Deployment shop/render' }).click();
    await page.locator('summary', { hasText: 'Deployment shop/render' }).click();
    await page.reload();
    expect(await page.locator('.held', { hasText: '/tmp/render' }).first().isVisible()).toBe(true);
    expect(await copyAll()).toEqual([why('disk'), why('memory')]);

    await page.getByRole('link', { name: 'History' }).click();
    await page.getByRole('heading', { name: 'CronJob billing/invoice' }).click();
    await page.reload();
    expect(await copyAll()).toEqual(['bilge undo cccccccccccc --context prod']);
  });

  test('a clean-up is one row, which opens to its steps with the failure first, and a search finds one', async () => {
    const page = await openIncident('?page=history');
    expect(await page.locator('.clean-up h3').allInnerTexts()).toEqual([
      'CronJob billing/invoice',
      '60 Jobs of billing/invoice',
    ]);
    const row = page.locator('.clean-up', { hasText: '60 Jobs' });
    expect(await row.locator('summary').textContent()).toMatch(
      /1 failed 59 doneFreed 59 pods and 59 Jobs.*bilge-controller/,
    );
    expect(await row.locator('li:visible').count()).toBe(0);
    await row.locator('h3').click();
    expect(await row.locator('li:visible').count()).toBe(60);
    expect(await row.locator('li').first().textContent()).toContain('a webhook timed out');
    await row.locator('h3').click();

    await page.locator('#search').fill('invoice-29000057');
    await row.locator('li:visible').first().waitFor();
    await page.reload();
    expect(await page.locator('#search').inputValue()).toBe('invoice-29000057');
    expect(await page.locator('li:visible').first().textContent()).toContain('invoice-29000057');
  });
});
