import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { DEBUG, RELEASE, Session, build, line, start } from './session.js';

const frameworks = path.join(process.env.DOTNET_ROOT, 'shared/Microsoft.AspNetCore.App');
const framework = path.join(frameworks, readdirSync(frameworks).findLast((version) => version.startsWith('10.')));
const references = readdirSync(framework).filter((file) => /^Microsoft\..*\.dll$/.test(file)).map((file) => `-r:${path.join(framework, file)}`);

for (const [name, options] of Object.entries({ Debug: DEBUG, Release: RELEASE })) {
  test(`an MVC program under load, in a ${name} build`, async (t) => {
    const program = build('web', [...options, ...references], `web${name}`);
    writeFileSync(program.replace(/dll$/, 'runtimeconfig.json'), JSON.stringify({ runtimeOptions: { framework: { name: 'Microsoft.AspNetCore.App', version: '10.0.0' } } }));
    const { child, nextLine } = start(t, program);
    const url = await nextLine();
    const get = async (id) => Number(await (await fetch(`${url}/orders/${id}`)).text());

    let served = 0;
    let isOver = false;
    const load = Promise.all(Array.from({ length: 8 }, async (_, id) => {
      for (; !isOver; served++) assert.equal(await get(id), 2 * id + 1);
    }));
    load.catch(() => {});
    const serve = async (count) => {
      for (const goal = served + count; served < goal;) await Promise.race([load, sleep(10)]);
    };
    await serve(3000);

    const s = await Session.open(t, 'web');
    await s.begin('attach', { processId: child.pid }, () => s.breakAt({ mark: 'asks', condition: 'id == 1000' }));
    await serve(100);
    const answer = get(1000);
    await s.stopped('breakpoint', 'asks');
    assert.equal(await s.evaluate('Request.Path.Value'), '"/orders/1000"');
    const self = (await s.children(await s.scope())).this;
    assert.equal((await s.values((await s.children(self)).Request)).Method, '"GET"');
    await s.step('stepIn', ...(name === 'Debug' ? ['stock opens'] : []), 'stock awaits');
    await s.step('next', 'stock returns');
    assert.equal(await s.evaluate('id'), '1000');
    assert.equal(s.frames.findLast((frame) => frame.name === 'Orders.Get').line, line('web', 'asks'));
    await s.step('stepOut', 'counted');
    await s.step('next', 'answers');
    await s.evaluate('count = 42');
    await s.resume();
    assert.equal(await answer, 42);

    // Every request comes here, so threads queue up behind each stop.
    await s.breakAt('counted');
    for (let stop = 0; stop < 20; stop++) {
      await s.stopped('breakpoint', 'counted');
      const count = Number(await s.evaluate('count'));
      if (stop === 19) await s.breakAt({ mark: 'counted', logMessage: 'count {count}' });
      if (stop === 10) {
        await s.step('next', 'answers');
        assert.equal(Number(await s.evaluate('count')), count + 1);
      }
      await s.resume();
    }
    await serve(100);
    assert.match(s.output.console, /^(count \d+\n){50}/);
    await s.breakAt();

    await s.client.setExceptionBreakpointsRequest({ filters: ['user-unhandled'] });
    const broken = fetch(`${url}/broken`);
    await s.stopped('exception', 'action throws');
    await s.client.setExceptionBreakpointsRequest({ filters: [] });
    await s.resume();
    assert.equal((await broken).status, 500);

    await s.client.pauseRequest({ threadId: 1 });
    await s.stopped('pause');
    await s.leave();
    await serve(300);
    isOver = true;
    await load;
  });
}
