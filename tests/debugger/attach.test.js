import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { RELEASE, Session, build, folder, start } from './session.js';

const program = build('service', RELEASE);
const inspect = (child, command) => execFileSync(process.env.CLARET, ['inspect', `${child.pid}`, '-c', command], { encoding: 'utf8' });

// The later runs start in saved code.
for (const run of ['a first run', 'a second run', 'a third run']) {
  test(`breakpoints work in optimized code, on ${run}`, async (t) => {
    const env = { CLARET_CACHE: 'on', CLARET_HOME: folder };
    const { child, nextLine } = start(t, program, env);
    assert.equal(await nextLine(), 'hot');
    const s = await Session.open(t, 'service');
    await s.begin('attach', { processId: child.pid }, () => s.breakAt('inlined'));
    await s.stopped('breakpoint', 'inlined');
    assert.ok(Number(await s.evaluate('net')) >= 300_000_000);
    const main = s.frames.find((frame) => frame.name.startsWith('Service.Main'));
    assert.deepEqual([main.name, (await s.locals(main)).wrong], ['Service.Main [optimized]', '<optimized away>']);

    await s.breakAt('called directly', 'prices');
    await s.resume();
    await s.stopped('breakpoint', 'called directly');
    const order = Number(await s.evaluate('order'));
    await s.resume();
    await s.stopped('breakpoint', 'prices');
    assert.deepEqual(await s.locals(), { order: `${order + 1}`, net: `${10 * order + 10}` });
    await s.breakAt();
    await s.step('stepIn', 'inlined');

    const rival = await Session.open(t, 'service');
    await assert.rejects(rival.client.attachRequest({ processId: `${child.pid}` }), /has a debugger already/);
    await s.leave();
    while (!/Tier: +(optimized|speculative)/.test(inspect(child, 'dumpmd service!Service.Price')));
    child.stdin.end('\n');
    assert.equal(await nextLine(), 'wrong: 0; attached: False');
    await new Promise((resolve) => child.on('close', resolve));
    execFileSync(process.env.CLARET, ['cache', 'wait'], { env: { ...process.env, ...env } });
  });
}

test('a process that does not exist is refused', async (t) => {
  const s = await Session.open(t, 'service');
  await assert.rejects(s.client.attachRequest({ processId: 2 ** 31 - 2 }), /no process/);
});
