// Builds the programs, and drives `claret debug` as an editor would. $CLARET is the runtime.
// `dotnet` has no debugger that may be used here, so what the tests expect is written by hand.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { on, once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { DebugClient } from '@vscode/debugadapter-testsupport';

const here = path.dirname(fileURLToPath(import.meta.url));
export const folder = mkdtempSync(path.join(tmpdir(), 'debugger-'));
process.on('exit', () => rmSync(folder, { recursive: true }));

export const DEBUG = ['-optimize-', '-debug:portable', '-d:DEBUG'];
export const RELEASE = ['-optimize+', '-debug:embedded'];

export const source = (name) => path.join(here, 'programs', `${name}.cs`);

export function build(name, options, output = name, compiler = 'cs') {
  const assembly = path.join(folder, `${output}.dll`);
  execFileSync('bash', ['-c', `source "$0"; ${compiler} "$@"`, path.join(here, '../../scripts/dotnet.sh'), assembly, ...options, source(name)], { stdio: 'inherit' });
  return assembly;
}

// The line of a program that ends with `// mark`.
export function line(name, mark) {
  const index = readFileSync(source(name), 'utf8').split('\n').findIndex((text) => text.endsWith(`// ${mark}`));
  assert.ok(index >= 0, `${name} has no line marked ${mark}`);
  return index + 1;
}

// Starts a program by itself, and gives its process and the lines that it prints.
export function start(t, assembly, env = {}) {
  const child = spawn(process.env.CLARET, [assembly], { stdio: ['pipe', 'pipe', 'inherit'], env: { ...process.env, ...env } });
  t.after(() => child.kill('SIGKILL'));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return { child, nextLine: async () => (await lines.next()).value };
}

export class Session {
  output = { stdout: '', stderr: '', console: '' };

  // `name` is that of the program whose lines the marks are in.
  static async open(t, name) {
    const session = new Session();
    const client = new DebugClient(process.env.CLARET, 'debug', 'claret', undefined, true);
    Object.assign(session, { client, name, stops: on(client, 'stopped'), ended: once(client, 'terminated') });
    client.defaultTimeout = 60_000;
    client.on('output', ({ body }) => (session.output[body.category] += body.output));
    client.on('exited', ({ body }) => (session.exitCode = body.exitCode));
    await client.start();
    t.after(() => (session.hasLeft ? undefined : client.stop()));
    await client.initializeRequest();
    return session;
  }

  // `configure` sets the first breakpoints.
  async begin(request, configuration, configure = () => {}) {
    await Promise.all([once(this.client, 'initialized'), this.client.send(request, configuration)]);
    await configure();
    await this.client.configurationDoneRequest();
  }

  async leave() {
    this.hasLeft = true;
    await this.client.stop();
  }

  // Each is a mark, or an object that has one.
  async breakAt(...all) {
    return this.breakIn(this.name, ...all);
  }

  async breakIn(name, ...all) {
    const breakpoints = all.map((each) => ({ ...(each.mark ? each : {}), line: line(name, each.mark ?? each) }));
    return (await this.client.setBreakpointsRequest({ source: { path: source(name) }, breakpoints })).body.breakpoints;
  }

  // Waits for the next stop, and checks the reason and the user's innermost line.
  async stopped(reason, mark, name = this.name) {
    const ending = this.ended.then(() => assert.fail(`it ended with ${this.exitCode} before ${mark}: ${JSON.stringify(this.output)}`));
    const [{ body }] = (await Promise.race([this.stops.next(), ending])).value;
    this.thread = body.threadId;
    this.frames = (await this.client.stackTraceRequest({ threadId: this.thread })).body.stackFrames;
    this.frame = this.frames.find((frame) => frame.source);
    assert.equal(body.reason, reason);
    if (mark) assert.deepEqual([this.frame.source.path, this.frame.line], [source(name), line(name, mark)], `expected ${mark}, not line ${this.frame.line}`);
    return body;
  }

  async resume(command = 'continue') {
    await this.client.send(command, { threadId: this.thread });
  }

  // Makes one step for each mark.
  async step(command, ...marks) {
    for (const mark of marks) {
      await this.resume(command);
      await this.stopped('step', mark);
    }
  }

  async finish() {
    await this.resume();
    await this.ended;
  }

  async scope(index = 0, frame = this.frame) {
    return (await this.client.scopesRequest({ frameId: frame.id })).body.scopes[index];
  }

  // By name.
  async children({ variablesReference }, page = {}) {
    const { variables } = (await this.client.variablesRequest({ variablesReference, ...page })).body;
    return Object.fromEntries(variables.map((variable) => [variable.name, variable]));
  }

  async values(parent, page) {
    return Object.fromEntries(Object.entries(await this.children(parent, page)).map(([name, { value }]) => [name, value]));
  }

  async locals(frame) {
    return this.values(await this.scope(0, frame));
  }

  async result(expression, frame = this.frame) {
    return (await this.client.evaluateRequest({ expression, frameId: frame.id, context: 'watch' })).body;
  }

  async evaluate(expression, frame) {
    return (await this.result(expression, frame)).result;
  }
}
