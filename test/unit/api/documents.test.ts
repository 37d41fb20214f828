import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { readDocuments, textOf } from '../../../src/api/documents.ts';
import { tool } from '../../harness/child.ts';

const HEAD = 'apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: thing}\n';

/** What kubectl makes of a file, with no cluster. */
function byKubectl(input) {
  const args = ['patch', '--local', '-f', '-', '--type=merge', '-p', '{}', '-o', 'json'];
  return JSON.parse(execFileSync(tool('kubectl'), args, { input, encoding: 'utf8', env: { KUBECONFIG: '/dev/null' } }));
}

const byBerth = (input) => readDocuments(textOf(Buffer.from(input)));

describe('a file means what it does to kubectl', () => {
  test('unquoted words', () => {
    const words =
      `e2 . E5 .e2 - +. 12:30:00 8080:22 190:20:30.15 0o755 0O17 0755 089 0x1F -0x1f 0X1f 0b101 -0b11 0b2 1_000 _1 1_
      1e3 1E-2 1. .5 -.5 +1 -0 00 1.10 1.2.3 12e4567 0xdeadbeefdeadbeefdeadbeef 1,000 1Gi 500m y N yes NO on Off oN tRUE ~ Null
      nULL inf nan .Nan 2001-12-14 2001-12-14T21:59:43.10-05:00 2001-1-2 = 0x 0o 0o8 1__0 +_1 1e 1_0.5`.split(/\s+/);
    const input = `${HEAD}spec:\n${words.map((word) => `- - ${word === '-' ? "'-'" : word}\n`).join('')}`;
    const [{ spec }] = byBerth(input).documents;
    const read = (values) => Object.fromEntries(words.map((word, index) => [word, values[index][0]]));
    expect(read(spec)).toEqual(read(byKubectl(input).spec));
    expect(read(spec)).toMatchObject({
      e2: 'e2',
      '.': '.',
      '12:30:00': '12:30:00',
      '8080:22': '8080:22',
      '0o755': 493,
    });
  });

  test('unindented lines in brackets and quotes, merges, repeated keys, tags and odd keys', () => {
    const input = `${HEAD}spec:
  command: ["sh",
"-c",
  "a
b", 'c

d'
]
  map: {a: 1,
b: [x,
z]}
  base: &base {cpu: 1, memory: 2Gi}
  merged: {<<: *base, cpu: 2}
  twice: 1
  twice: 2
  tagged: [!!str 1, !!int "2", !!float 3, !!binary aGk=, !!bool yes, !foo bar, !Ref {a: 1}, !Join [a, b]]
  keys: {on: a, 0x10: b, 1.5: c, __proto__: d}
  script: |
    echo\t"hi"
`;
    const { documents } = byBerth(input);
    expect(JSON.stringify(documents[0].spec.command)).toBe('["sh","-c","a b","c\\nd"]');
    expect(documents).toEqual([byKubectl(input)]);
  });

  test('UTF-16 of either byte order', () => {
    const text = `\ufeff${HEAD}spec: café 🚢\n`.replaceAll('\n', '\r\n');
    for (const input of [Buffer.from(text, 'utf16le'), Buffer.from(text, 'utf16le').swap16()]) {
      expect(byBerth(input).documents).toEqual([byKubectl(input)]);
      expect(byBerth(input).documents[0].spec).toBe('café 🚢');
    }
  });
});

const bomb = Array.from({ length: 12 }, (_, i) => `k${i + 1}: &k${i + 1} [${Array(9).fill(`*k${i}`)}]`).join('\n');

test.for([
  ['a number that JSON cannot hold', 'cpu: .inf', /cpu is Infinity/],
  ['aliases that multiply', `k0: &k0 ${'x'.repeat(1000)}\n${bomb}`, /too large/],
  ['a tab for indentation', 'a:\n\tb: hunter2', /tab.*line 2/],
])('%s is refused with the cause', ([, text, cause]) => {
  expect(readDocuments(text)).toEqual({ error: expect.stringMatching(cause) });
});
