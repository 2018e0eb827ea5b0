// The stock `dotnet watch` edits a web program that runs on $CLARET.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { folder, source } from './session.js';

const project = path.join(folder, 'counter');
const PROJECT = `<Project Sdk="Microsoft.NET.Sdk.Web">
  <PropertyGroup><TargetFramework>net10.0</TargetFramework><ImplicitUsings>enable</ImplicitUsings><UseAppHost>false</UseAppHost></PropertyGroup>
  <Target Name="OnClaret" AfterTargets="ComputeRunArguments">
    <PropertyGroup><RunCommand>$(CLARET)</RunCommand><RunArguments>"$(TargetPath)"</RunArguments></PropertyGroup>
  </Target>
</Project>`;

// What `dotnet watch` runs. The tool asks for its SDK's patch of ASP.NET Core, and conda-forge's package is an earlier one.
function watchOnInstalledFrameworks() {
  const sdks = path.join(process.env.DOTNET_ROOT, 'sdk');
  const sdk = path.join(sdks, readdirSync(sdks).findLast((version) => version.startsWith('10.')));
  const tools = path.join(sdk, 'DotnetTools/dotnet-watch');
  const tool = path.join(tools, readdirSync(tools)[0], 'tools/net10.0/any/dotnet-watch');
  const settings = JSON.parse(readFileSync(`${tool}.runtimeconfig.json`, 'utf8'));
  for (const framework of settings.runtimeOptions.frameworks) framework.version = '10.0.0';
  const relaxed = path.join(folder, 'watch.runtimeconfig.json');
  writeFileSync(relaxed, JSON.stringify(settings));
  return ['exec', '--runtimeconfig', relaxed, `${tool}.dll`];
}

test('bodies, methods, fields, lambdas and types change while the state is kept', async (t) => {
  let text = readFileSync(source('counter'), 'utf8');
  mkdirSync(project);
  writeFileSync(path.join(project, 'counter.csproj'), PROJECT);
  writeFileSync(path.join(project, 'counter.cs'), text);
  const env = { ...process.env, DOTNET_CLI_TELEMETRY_OPTOUT: '1', DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE: '1', DOTNET_WATCH_SUPPRESS_BROWSER_REFRESH: '1' };
  const options = [...watchOnInstalledFrameworks(), '--non-interactive', '--disable-build-servers', '--property:NuGetAudit=false'];
  const watch = spawn(path.join(process.env.DOTNET_ROOT, 'dotnet'), options, { cwd: project, env, detached: true, stdio: ['pipe', 'pipe', 'pipe'] });
  t.after(() => process.kill(-watch.pid, 'SIGKILL'));
  let log = '';
  for (const stream of [watch.stdout, watch.stderr]) stream.on('data', (data) => (log += data));
  const until = async (holds) => {
    for (const end = Date.now() + 90_000; !(await holds()); await sleep(50)) assert.ok(Date.now() < end && watch.exitCode === null, log);
  };

  await until(() => /at http\S+\n/.test(log) && /Waiting for changes/.test(log));
  const url = log.match(/at (http\S+)/)[1];
  const get = async (page) => (await fetch(`${url}/${page}`)).text();
  assert.match(await get('runtime'), /claret/);
  assert.deepEqual([await get('add'), await get('add'), await get('show')], ['1', '2', 'count 2']);

  const edit = async (from, to, expected) => {
    assert.ok(text.includes(from));
    text = text.replace(from, to);
    writeFileSync(path.join(project, 'counter.cs'), text);
    await until(async () => (await get('show')) === expected);
  };
  await edit('$"count {count}"', '$"total {count}"', 'total 2');
  await edit('$"total {count}";', 'Twice();\n    string Twice() => $"twice {2 * count}";', 'twice 4');
  await edit('$"twice {2 * count}";', '$"{note ??= $"noted at {count}"} {shared = 7}";\n    string note;\n    static int shared;', 'noted at 2 7');
  assert.equal(await get('add'), '3');
  await edit('Twice();', 'note + " " + Enumerable.Range(1, 2).Sum(each => each * count);', 'noted at 2 9');
  await edit('each * count);', 'each * count) + " " + new Tag(count);\n    record Tag(int Value);', 'noted at 2 9 Tag { Value = 3 }');
});
