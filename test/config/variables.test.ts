import assert from 'node:assert/strict';
import fc from 'fast-check';
import { loadConfig } from '../../config/index.js';
import { readFile, readYaml, save, yamlRefusal } from './files.js';

const SCOPES = 'groups: {g: {replicasets: {r: {instances: {one: , two: }}}}}\n';

describe('configuration: variables', () => {
  before(() => (process.env.SPILLWAY_TEST_LIMIT = '2MiB'));
  after(() => delete process.env.SPILLWAY_TEST_LIMIT);

  it('fills values from the environment and from files', async () => {
    const path = save(
      `config:
  context:
    limit: { from: env, env: SPILLWAY_TEST_LIMIT }
    stripped: { from: file, file: name.txt, rstrip: true }
    whole: { from: file, file: name.txt }
memory: { limit: '{{context.limit}}' }
queues: ['{{ context.stripped }}-1', '{{ context.whole }}']`,
      { 'name.txt': 'orders\r\n' },
    );
    const { memory, queues } = await readFile(path);
    assert.equal(memory.limitBytes, 2 ** 21);
    assert.deepEqual([...queues.keys()], ['orders-1', 'orders\r\n']);
    assert.equal((await loadConfig(path)).config, undefined);
  });

  it("fills the names of the instance's scopes", async () => {
    const text = `${SCOPES}data_dir: '/{{ group_name }}/{{ replicaset_name }}/{{ instance_name }}'`;
    assert.equal((await readYaml(text, { instance: 'two' })).dataDir, '/g/r/two');
    assert.match(
      await yamlRefusal(text),
      /data_dir: conflicts with its value for another instance/,
    );
    assert.equal(
      (await readYaml("data_dir: '/{{ instance_name }}'", { instance: 'blue' })).dataDir,
      '/blue',
    );
  });

  it("reads only the chosen instance's files", async () => {
    const text = `${SCOPES}config: {context: {a: {from: file, file: '{{ instance_name }}.txt'}}}\nqueues: ['{{ context.a }}']`;
    const { queues } = await readFile(save(text, { 'one.txt': 'mine' }), { instance: 'one' });
    assert.deepEqual([...queues.keys()], ['mine']);
  });

  it('names an unknown variable, and nothing that follows from it', async () => {
    const context = 'config: {context: {limit: {from: env, env: SPILLWAY_TEST_LIMIT}}}\n';
    const message = await yamlRefusal(`${context}memory: {limit: '{{ context.limt }}'}`);
    assert.match(
      message,
      /^Invalid configuration: .*:2: memory\.limit: .*"context.limt"\. The nearest is "context.limit"\.$/,
    );
    assert.match(
      await yamlRefusal("data_dir: '{{ instance_name }}'"),
      /pass the "instance" option/,
    );
  });

  it('names each missing source, used or not', async () => {
    const message = await yamlRefusal(`config:
  context:
    a: { from: env, env: SPILLWAY_TEST_UNSET }
    b: { from: file, file: absent.txt }
    c: { from: file }`);
    assert.match(
      message,
      /:3: .*"SPILLWAY_TEST_UNSET" is not set.*\n.*:4: .*absent\.txt" does not exist.*\n.*:5: .*needs "file"/,
    );
  });

  it('has a way to write literal braces', async () => {
    assert.deepEqual([...(await readYaml(`queues: ["{{ '{{' }}a}}"]`)).queues.keys()], ['{{a}}']);
  });

  it("never takes a variable's own text for a template", async () => {
    const pieces = fc.array(fc.constantFrom('{', '}', '{{', '}}', "'", ' ', '$&', 'context.a'), {
      minLength: 1,
      maxLength: 12,
    });
    const text = "config: {context: {a: {from: file, file: a.txt}}}\nqueues: ['{{ context.a }}']";
    await fc.assert(
      fc.asyncProperty(pieces, async (parts) => {
        const { queues } = await readFile(save(text, { 'a.txt': parts.join('') }));
        assert.deepEqual([...queues.keys()], [parts.join('')]);
      }),
      { seed: 4, numRuns: 60 },
    );
  });
});
