import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { DEBUG, RELEASE, Session, build, line, source } from './session.js';

const program = build('shop', DEBUG);

async function launch(t, args, configure, more = {}) {
  const session = await Session.open(t, 'shop');
  await session.begin('launch', { program, args, ...more }, () => configure(session));
  return session;
}

async function launchTo(t, part, mark, more) {
  const session = await launch(t, [part], (it) => it.breakAt(mark), more);
  await session.stopped('breakpoint', mark);
  await session.breakAt();
  return session;
}

test('steps go in, over and out, and only through the user\'s code', async (t) => {
  const s = await launchTo(t, 'steps', 'first');
  await s.step('stepIn', 'twice opens', 'twice');
  assert.deepEqual(s.frames.map((frame) => frame.name), ['Store.Program.Twice', 'Store.Program.Steps', 'Store.Program.Main']);
  await s.step('next', 'twice returns', 'twice closes', 'first', 'second');
  await s.step('stepIn', 'twice opens');
  await s.step('stepOut', 'second');
  await s.step('next', 'through the library');
  await s.step('stepIn', 'twice opens');
  await s.step('stepOut', 'through the library');
  await s.step('next', 'try opens', 'fails', 'catches');
  await s.finish();
  assert.deepEqual([s.output.stdout, s.exitCode], ['12\n', 0]);
});

test('variables show as they were written', async (t) => {
  const s = await launchTo(t, 'values', 'values');
  assert.deepEqual(await s.locals(), {
    given: '1.5', counter: '5', captured: '10', tea: 'tea at 2.5', point: '{Point}', list: 'Count = 5000', stock: 'Count = 2',
    grid: '{int[2, 2]}', span: '{int[2]}', missing: 'null', text: '"a\\"b\\n"', add: '{Func<int, int>}',
  });
  const all = await s.children(await s.scope());
  assert.deepEqual([all.stock.type, all.list.indexedVariables], ['Dictionary<string, int>', 5000]);
  assert.deepEqual(await s.values(all.tea), {
    Broken: '<threw InvalidOperationException: sold out>', Name: '"tea"', Price: '2.5', Size: 'Large', Twin: 'null',
  });
  assert.deepEqual(await s.values(all.list, { filter: 'indexed', start: 4998, count: 2 }), { '[4998]': '4998', '[4999]': '4999' });
  assert.equal(Object.keys(await s.values(all.list)).length, 1002);
  assert.deepEqual(await s.values(all.stock), { '["tea"]': '4', '["jam"]': '0', 'Raw View': '' });
  assert.deepEqual(await s.values(all.grid), { '[0, 0]': '1', '[0, 1]': '2', '[1, 0]': '3', '[1, 1]': '4' });
  assert.deepEqual(await s.values(await s.scope(1)), { Gate: '{object}', visits: '3' });
  assert.deepEqual(await s.locals(s.frames[1]), { args: '{string[1]}', counter: '5' });

  await s.breakAt('in the lambda');
  await s.resume();
  await s.stopped('breakpoint', 'in the lambda');
  assert.deepEqual(await s.locals(), { captured: '10', amount: '1' });
});

test('variables can be changed', async (t) => {
  const s = await launchTo(t, 'values', 'values');
  const scope = await s.scope();
  const all = await s.children(scope);
  const set = async ({ variablesReference }, name, value) => (await s.client.setVariableRequest({ variablesReference, name, value })).body.value;
  assert.equal(await set(scope, 'captured', 'counter * 4'), '20');
  await set(scope, 'counter', '6');
  await set(scope, 'text', 'new string(\'x\', 9)');
  await set(all.point, 'X', '-8');
  await set(all.tea, 'Name', '"mate"');
  await s.children(all.list, { filter: 'indexed', start: 0, count: 5 });
  await set(all.list, '[2]', '77');
  await s.client.send('setExpression', { expression: 'visits', value: '40 + 2', frameId: s.frame.id });
  await assert.rejects(set(scope, 'counter', '"six"'), /Cannot convert string to int/);
  await s.evaluate('GC.Collect(2, GCCollectionMode.Forced, true, true)');
  await s.finish();
  assert.equal(s.output.stdout, '21 -8 mate 77 6 42 9\n');
});

test('expressions are C#', async (t) => {
  const s = await launchTo(t, 'values', 'values');
  const cases = {
    '1 + 2 * 3 - 8 / 3 % 2': '7', '(1 << 4 | 3) >> 1 ^ ~0': '-10', '7 / 2.0 + 1e1': '13.5', '0xFFu + 1L': '256', '(byte)300': '44',
    '-given > -2 && !false || 1 / 0 == 0': 'true', 'counter >= 5 ? "many" : "few"': '"many"', '\'a\' + 1': '98', '"n" + 1 + \'c\'': '"n1c"',
    'tea.Name.ToUpper()[^1]': "'A'", 'tea[1]': '"ea"', 'tea.Total(2)': '5.0', 'tea.Total(2, 0.5m) * 2': '9.0', 'tea.Twin?.Name.Length ?? -1': '-1',
    'tea.Size == Size.Large': 'true', '(int)Store.Size.Large': '1', 'tea is Product && tea.Twin is null': 'true', 'tea.Name == "t" + "ea"': 'true',
    'stock["tea"] + grid[1, 0] + span[1] + list[10]': '23', 'list.Sum()': '12497500', 'list.Skip(3).First()': '3', 'stock.ContainsKey("jam")': 'true',
    'missing.HasValue': 'false', 'missing + 1': 'null', 'add(5)': '15', 'Twice(visits)': '6', 'Math.Max(2, 3L)': '3', 'typeof(List<int>).Name': '"List`1"',
    'string.Join("-", 1, 2, 3)': '"1-2-3"', 'new Product("jam", 1).Price': '1', 'Array.Empty<int>().Length': '0', 'TakesGate()': '1',
    '(new DateTime(2020, 3, 1) - TimeSpan.FromDays(1)).Day': '29', 'System.IO.Path.Combine("a", "b")': '"a/b"', 'point.Y += 3': '5', 'point.Y': '5',
  };
  for (const [expression, expected] of Object.entries(cases)) assert.equal(await s.evaluate(expression).catch((error) => error.message), expected, expression);
  const refusals = {
    nothing: /'nothing' does not exist/, 'tea.Weight': /no member 'Weight'/, '1 +': /ends too soon/, 'tea.Broken': /InvalidOperationException: sold out/,
    'list.Where(x => x > 1)': /Lambdas/, 'tea.Total("x")': /no method 'Total'/, 'tea.Twin.Name': /NullReferenceException/, ['('.repeat(5000)]: /nested too deeply/,
  };
  for (const [expression, message] of Object.entries(refusals)) await assert.rejects(s.evaluate(expression), message);
});

test('an evaluation has a time limit', async (t) => {
  const s = await launchTo(t, 'values', 'values', { evaluationTimeout: 2000 });
  const slow = await s.result('new Slow()');
  await assert.rejects(s.evaluate('new Slow().Spins'), /took too long, and was aborted/);
  await assert.rejects(s.evaluate('Thread.Sleep(-1)'), /took too long, and was aborted/);
  assert.deepEqual(await s.values(slow), { Field: '7', Spins: '<not evaluated, since something here took too long>' });
  await s.finish();
  assert.deepEqual([s.output.stdout, s.exitCode], ['11 1 tea 2 5 3 4\n', 0]);
});

test('conditions, counts and log points', async (t) => {
  const s = await launch(t, ['loop'], (it) => it.breakAt({ mark: 'turn', condition: 'turn % 2 == 1', hitCondition: '>= 2' }));
  for (const turn of ['3', '5']) {
    await s.stopped('breakpoint', 'turn');
    assert.equal(await s.evaluate('turn'), turn);
    if (turn === '5') await s.breakAt({ mark: 'turn', condition: 'unknown' });
    await s.resume();
  }
  await s.stopped('breakpoint', 'turn');
  await s.breakAt({ mark: 'turn', condition: 'turn > 7', logMessage: 'turn {turn} of {"ten"}' });
  await s.finish();
  assert.match(s.output.console, /^The condition 'unknown' could not be evaluated: .*\nturn 8 of ten\nturn 9 of ten\n$/);
});

test('function breakpoints, also in an async method and in the library', async (t) => {
  const set = async (it, ...names) => (await it.client.setFunctionBreakpointsRequest({ breakpoints: names.map((name) => ({ name })) })).body.breakpoints;
  const s = await launch(t, ['async'], async (it) => assert.deepEqual((await set(it, 'Program.Fetch', 'Nowhere')).map((each) => each.verified), [true, false]));
  await s.stopped('function breakpoint', 'fetch opens');
  await set(s, 'System.Console.WriteLine');
  await s.resume();
  await s.stopped('function breakpoint', 'ordered');
  assert.match(await s.evaluate('value', s.frames[0]), /^"(ann|bob) 3"$/);
});

const { NET11_ROOT } = process.env;
for (const [name, options, isNet11] of [['Debug', DEBUG], ['Release', RELEASE], ['Debug', DEBUG, true], ['Release', RELEASE, true]]) {
  test(`steps follow one call across its awaits, in a ${name} build${isNet11 ? ' for .NET 11' : ''}`, { skip: isNet11 && !NET11_ROOT }, async (t) => {
    const more = { program: build('shop', options, `shop-${name}`, isNet11 ? 'cs11' : 'cs'), env: isNet11 ? { DOTNET_ROOT: NET11_ROOT } : {} };
    const s = await launch(t, ['async'], (it) => it.breakAt({ mark: 'first await', condition: 'customer == "bob"' }), more);
    await s.stopped('breakpoint', 'first await');
    await s.step('next', 'second await');
    assert.equal(await s.evaluate('customer'), '"bob"');
    await s.step('stepIn', ...(name === 'Debug' ? ['fetch opens'] : []), 'fetch awaits');
    await s.step('next', 'fetched');
    const awaiting = s.frames.slice(s.frames.findIndex((frame) => frame.presentationHint === 'label') + 1);
    assert.deepEqual(awaiting.map((frame) => [frame.name, frame.line]), [['Store.Program.Order', line('shop', 'second await')]]);
    assert.equal(await s.evaluate('customer', awaiting[0]), '"bob"');
    await s.step('stepOut', 'yields');
    await s.step('next', 'ordered');
    assert.equal(await s.evaluate('customer + two'), '"bob3"');
  });
}

test('exceptions stop when thrown, when they leave the user\'s code, and when unhandled', async (t) => {
  const filterOptions = [{ filterId: 'all', condition: 'System.FormatException' }];
  const s = await launch(t, ['throws'], (it) => it.client.setExceptionBreakpointsRequest({ filters: [], filterOptions }));
  const info = async () => (await s.client.exceptionInfoRequest({ threadId: s.thread })).body;
  await s.stopped('exception', 'parses');
  assert.equal((await info()).breakMode, 'always');
  await s.client.setExceptionBreakpointsRequest({ filters: ['user-unhandled'] });
  await s.resume();
  await s.stopped('exception', 'throws');
  assert.deepEqual([(await info()).breakMode, await s.evaluate('$exception.Message')], ['userUnhandled', '"no good"']);
  await s.resume();
  await s.stopped('exception', 'unhandled');
  const { exceptionId, description, breakMode } = await info();
  assert.deepEqual([exceptionId, description, breakMode], ['System.NotSupportedException', 'the end', 'unhandled']);
  await s.finish();
  assert.equal(s.exitCode, 134);
});

test('the program can talk to the debugger', async (t) => {
  const s = await launch(t, ['talks'], () => {}, { stopAtEntry: true, env: { GREETING: 'good day' } });
  await s.stopped('entry', 'main opens');
  await s.resume();
  await s.stopped('pause', 'breaks');
  await s.step('next', 'after the break');
  await s.finish();
  assert.deepEqual([s.output.console, s.output.stderr, s.exitCode], ['attached: True\na note\n', 'good day\n', 3]);
});

test('a pause stops every thread', async (t) => {
  const s = await launch(t, ['sleeps'], () => {});
  while (!s.output.stdout) await sleep(10);
  await sleep(200);
  await assert.rejects(s.client.evaluateRequest({ expression: '1' }), /is running/);
  await s.client.pauseRequest({ threadId: 1 });
  await s.stopped('pause', 'sleeps');
  const names = (await s.client.threadsRequest()).body.threads.map((thread) => thread.name);
  assert.deepEqual(names.filter((name) => !name.startsWith('.NET')), ['Main Thread', 'Counter']);
  const before = await s.evaluate('visits');
  await sleep(100);
  assert.equal(await s.evaluate('visits'), before);
  await s.client.terminateRequest({});
  await s.ended;
});

test('a breakpoint waits for its assembly', async (t) => {
  const plugin = build('plugin', [...RELEASE, '-t:library']);
  let changed;
  const s = await launch(t, ['loads', plugin], async (it) => {
    changed = once(it.client, 'breakpoint');
    assert.equal((await it.breakIn('plugin', 'plugin runs'))[0].verified, false);
  });
  assert.equal((await changed)[0].body.breakpoint.verified, true);
  await s.stopped('breakpoint', 'plugin runs', 'plugin');
  assert.deepEqual(await s.locals(), { when: '"late"' });
});

test('sources may be elsewhere than they were built', async (t) => {
  const here = source('shop').replace(/\/shop\.cs$/, '');
  await launchTo(t, 'loop', 'turn', { program: build('shop', [...DEBUG, `-pathmap:${here}=/_/src`], 'moved'), sourceFileMap: { '/_/src': here } });
});

test('a C# file is compiled and debugged', async (t) => {
  const s = await Session.open(t, 'script');
  await s.begin('launch', { program: source('script') }, () => s.breakAt('prints'));
  await s.stopped('breakpoint', 'prints');
  assert.equal(await s.evaluate('words[1]'), '"two"');
});

test('a program that cannot start is reported', async (t) => {
  const s = await Session.open(t, 'shop');
  await assert.rejects(s.client.launchRequest({ program: 'missing.dll' }), /did not start/);
  assert.match(s.output.stderr, /missing\.dll/);
});
