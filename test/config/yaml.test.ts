import assert from 'node:assert/strict';
import { dirname, join } from 'node:path';
import { loadConfig, readSettings } from '../../config/index.js';
import { readYaml, refusal, save, yamlRefusal } from './files.js';

const CLEAN = `data_dir: /data
features:
  metrics_enabled: false
queues:
  - name: orders
    storage: disk
    poll_max_batch: 50
`;

describe('configuration: YAML as people save it', () => {
  for (const [variant, text] of Object.entries({
    'a byte order mark': `\ufeff${CLEAN}`,
    CRLF: CLEAN.replaceAll('\n', '\r\n'),
    'CR alone, after a comment': `# old Mac\n${CLEAN}`.replaceAll('\n', '\r'),
    'empty lines and trailing spaces': `\n${CLEAN.replaceAll('\n', '  \n\n')}`,
    'document markers': `%YAML 1.1\n---\n${CLEAN}...\n`,
    'a trailing separator': `---\n${CLEAN}---\n# nothing more\n`,
    'quoted scalars': CLEAN.replace(/(false|50)/g, '"$1"'),
    'other letter case': CLEAN.replace('disk', 'DISK').replace('false', 'Off'),
    'empty values': `${CLEAN}    retention:\n    latency: ~\nwal:\nspilling:\n  root:\n`,
    'a standard tag': CLEAN.replace('orders', '!!str orders'),
    'merge keys': CLEAN.replace(
      'queues:',
      'x-a: &a {storage: disk, poll_max_batch: 1}\nx-b: &b {storage: memory}\nqueues:',
    ).replace('storage: disk\n', '<<: [*a, *b]\n'),
  })) {
    it(`reads ${variant}`, async () => {
      assert.deepEqual({ ...(await readYaml(text)), ignored: [] }, await readYaml(CLEAN));
    });
  }

  it('takes an empty file as all defaults', async () => {
    for (const text of ['', '\n', '# nothing\n', '---\n']) {
      const settings = await readYaml(text);
      assert.deepEqual(settings, await readSettings({ data_dir: settings.dataDir }));
    }
  });

  for (const [fault, text, message] of [
    ['a tab', 'wal:\n\tmode: none\n', /:2: .*tab/],
    ['a Markdown fence', `\`\`\`yaml\n${CLEAN}\`\`\`\n`, /:1: .*Markdown fence/],
    ['a no-break space', CLEAN.replace(': disk', ':\u00a0disk'), /:6: .*no-break space/],
    ['a repeated key', 'wal: {}\nqueues: []\nwal: {}\n', /:3: repeats the key of line 1/],
    ['a second document', 'wal: {}\n---\nqueues: []\n', /:2: a second YAML document/],
    [
      'an unquoted variable',
      'data_dir: {{ context.dir }}\n',
      /:1: data_dir: .*Quote a value that starts with "{{"/,
    ],
    ['a missing anchor', 'queues: *all\n', /alias with no anchor/],
    ['a merge of a scalar', 'wal: {<<: 1}\n', /takes a map/],
    ['a list at the top', '- orders\n', /must be a map.*it is a list/],
    ['a name for a list', 'queues: orders\n', /queues: must be a list/],
    ['a value for a section', 'wal: fsync\n', /wal: must be a map.*it is "fsync"/],
    ['UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le'), /Save it as UTF-8/],
    ['Latin-1', Buffer.from('queues: [café]', 'latin1'), /Save it as UTF-8/],
  ]) {
    it(`names ${fault}`, async () => assert.match(await yamlRefusal(text), message));
  }

  it('refuses what is not a readable file', async () => {
    const directory = dirname(save(''));
    assert.match(
      await refusal(join(directory, 'absent.yml')),
      /absent\.yml: the file does not exist/,
    );
    assert.match(await refusal(directory), /not a regular file/);
    await refusal('');
    await refusal('a\0b');
    await assert.rejects(loadConfig(undefined), { code: 'CONFIG_INVALID' });
  });
});

describe('configuration: sources that would never end', () => {
  it('refuses an oversized file and a device', async () => {
    assert.match(await yamlRefusal('#'.repeat(2 ** 20 + 1)), /larger than the limit of 1 MiB/);
    await refusal('/dev/zero');
  });

  it('refuses an alias bomb', async () => {
    const levels = Array.from(
      { length: 30 },
      (_, level) => `x-${level + 1}: &a${level + 1} [${`*a${level},`.repeat(9)}]`,
    );
    assert.match(await yamlRefusal(['x-0: &a0 boom', ...levels].join('\n')), /is too large/);
  });

  it('refuses deep nesting', async () => {
    for (const text of ['['.repeat(500_000), '- '.repeat(400_000), 'a: {'.repeat(200_000)]) {
      assert.match(await yamlRefusal(text), /nested more than 64 levels/);
    }
  });

  it('refuses what contains itself', async () => {
    assert.match(await yamlRefusal('app: &a [*a]'), /contains itself/);
    assert.match(await yamlRefusal('app: &a {<<: *a}'), /contains itself/);
    const cyclic = { queues: [] };
    cyclic.queues.push(cyclic);
    assert.match(await refusal(cyclic), /contains itself/);
  });

  it('refuses an object that shares or skips its way to a huge size', async () => {
    const shared = Array.from({ length: 40 }).reduce((inner) => [inner, inner], 'leaf');
    assert.match(await refusal({ app: shared }), /is too large/);
    assert.match(await refusal({ queues: new Array(2 ** 31) }), /is too large/);
  });

  it('refuses a variable that is repeated to a huge size', async () => {
    const text = `config: {context: {a: {from: file, file: a.txt}}}\ndata_dir: '${'{{context.a}}'.repeat(1000)}'`;
    assert.match(await refusal(save(text, { 'a.txt': 'x'.repeat(1e6) })), /is too large/);
  });
});
